"""Bytes to messages and replies to bytes, one module a protocol. No I/O."""
