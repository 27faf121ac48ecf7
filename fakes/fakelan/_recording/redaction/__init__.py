"""Finds secrets in bytes and swaps them for stand-ins. Knows nothing of exchanges or the device format."""

from .layers import readable
from .names import CREDENTIALS, Fields
from .redactor import Redactor
from .warn import likely_secrets

__all__ = ["CREDENTIALS", "Fields", "Redactor", "likely_secrets", "readable"]
