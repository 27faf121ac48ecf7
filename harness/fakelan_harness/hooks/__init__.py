"""The hook chain, which passes events through several hosted plugins to the test's stubs."""
