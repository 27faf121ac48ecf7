"""The sweep: runs a test again for each exchange and each trouble that fits it, and reports what broke."""
