"""Runs a command under supervision, and gives it a private network of devices."""
