"""Reads device folders and turns them into rules. Knows no sockets."""
