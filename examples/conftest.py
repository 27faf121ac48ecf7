# These need other people's programs. tests/interop runs them.
collect_ignore = ["homebridge", "node-red"]
# This is a package of its own. tests/protocols/test_packaged_protocol.py installs it and runs its tests.
collect_ignore += ["heatpump"]
