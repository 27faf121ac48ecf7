"""Turns redacted exchanges into the rules of a device file.

Each protocol's recorder makes `interaction`s of its clients' messages, with the conditions from `matching`.
`placing` gives each message of the device to its cause, and `builder` writes the rules and their files.
"""
