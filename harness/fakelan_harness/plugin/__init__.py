"""What a plugin is written with. Knows nothing of the host that runs it."""
