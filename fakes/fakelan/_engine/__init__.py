"""Decides what a device does with a message. Opens no socket and never sleeps."""
