# These need other people's programs. tests/interop runs them.
collect_ignore = ["homebridge", "node-red"]
