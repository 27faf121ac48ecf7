"""The test host, which runs one plugin and checks what it leaves behind. Knows nothing of hooks."""
