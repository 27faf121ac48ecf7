"""Finds secrets and swaps them for stand-ins. Knows nothing of exchanges, protocols or the device format.

`syntax` cuts a document into named values. `finder` judges each by its name (`names`) and by its form
(`forms`), and reads it again as a document if it is no secret. `redactor` gives each secret one of the
`standins`, and splices that in wherever one of the secret's `spellings` occurs. Other bytes never change.
"""

from .layers import readable
from .names import CREDENTIALS, LABEL, Fields
from .redactor import Redactor, Secret
from .standins import has_stand_in
from .warn import likely_secrets, stand_ins_in

__all__ = [
    "CREDENTIALS",
    "LABEL",
    "Fields",
    "Redactor",
    "Secret",
    "has_stand_in",
    "likely_secrets",
    "readable",
    "stand_ins_in",
]
