"""For tests of the guard, which run in a network namespace that has these documentation addresses."""

import pytest

from fakelan import TrafficError

OUTSIDE, OUTSIDE6 = "192.0.2.60", "2001:db8::60"


def fails(lan, text):
    with pytest.raises(TrafficError, match=text):
        lan.check()
