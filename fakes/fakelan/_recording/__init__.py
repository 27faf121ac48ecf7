"""From captured traffic to a device folder. It knows protocols only through their `recorder`s.

A `tap` reads the bytes of one connection into `exchange`s, whether they pass a `live` proxy or come from the
`importers`. The `distiller` redacts them and has `rules` made of them, as a folder in memory with a report.
`folder.RecordedFolder` merges that with what is on disk. `drift` compares a folder with the real device.
"""
