"""The name of the system."""

import sys

NAME = sys.platform  # tests change it, to take another system's path on Linux
