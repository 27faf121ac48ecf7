"""From captured traffic to a device folder."""
