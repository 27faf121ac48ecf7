"""Talking to a real device: the recording proxy and the drift check.

Recording: `proxy` opens the ports. `relay`, `tunnel` and `datagrams` carry the traffic, and add it to the
`recording`, which `writer` saves. The command saves as it goes, through `lasting`. A test saves when it has
passed: see `in_test` and `modes`.

Drift: `reads` lists what could be asked, `consent` says what may be, `live` asks it, and `drift` compares.
"""
