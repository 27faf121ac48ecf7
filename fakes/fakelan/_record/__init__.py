"""Talking to a real device: the recording proxy and the drift check.

Recording: `proxy` opens the ports. `relay`, `tunnel` and `datagrams` carry the traffic, and put it on the
`tape`. `autosave` and `standby` have `writer` save it. `recording` starts and ends these.

Drift: `reads` lists what to ask, `live` asks it, and `drift` compares the answers.
"""
