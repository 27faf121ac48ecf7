"""Recording a real device.

`proxy` opens the ports, on the same transports as a fake's. `connection` and `datagrams` carry the traffic
for each protocol's tap, which adds it to the `recording`. `writer` saves that. The command saves as it goes,
through `lasting`. A test saves when it has passed, as `modes` says.
"""
