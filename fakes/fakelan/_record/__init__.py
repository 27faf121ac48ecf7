"""Talking to a real device: the recording proxy and the drift check."""
