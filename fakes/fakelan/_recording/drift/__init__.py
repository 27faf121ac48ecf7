"""Comparing a fixture with the real device.

`reads` lists what could be asked, `consent` says what may be, `asking` asks it, and `compare` finds the changes.
"""
