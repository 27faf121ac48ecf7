"""Brings this process's clients to the devices, and keeps them off the real network."""
