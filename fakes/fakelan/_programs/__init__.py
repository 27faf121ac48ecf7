"""Runs other programs in a test, and puts those in Node and Python on its clock and its LAN."""
