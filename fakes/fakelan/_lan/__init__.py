"""The objects that a test holds: the LAN and its devices."""
