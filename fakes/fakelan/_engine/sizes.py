"""Refuses what would make a template's values far larger than its input. A part that is shared counts each time."""

import re
from math import prod
from typing import Any

from .._errors import UsageError
from .._limits import BODY_BYTES, TEMPLATE_PADDING, TEMPLATE_REPEATS, TEMPLATE_VALUES
from .message import Message


class Budget:
    """How many more values, and how much more text, there may be."""

    def __init__(self, values: int = TEMPLATE_VALUES, text: int = BODY_BYTES) -> None:
        self._limits = values, text
        self._values, self._text = values, text

    def spend(self, value: Any, times: int = 1) -> None:
        level = [value]
        while level:
            containers = []
            for item in level:
                if isinstance(item, dict | list | tuple):
                    containers.append(item)
                    self._values -= len(item) * times
                elif isinstance(item, str | bytes):
                    self._text -= len(item) * times
                elif isinstance(item, Message):
                    self._text -= len(item.body) * times
            if self._values < 0 or self._text < 0:
                raise UsageError("over the limit of {:,} values or {:,} characters".format(*self._limits))
            level = [part for each in containers for part in each]
            level += [part for each in containers if isinstance(each, dict) for part in each.values()]


def check_product(*factors: Any) -> int:
    """Gives 1, so that it can stand as a further factor. MiniJinja itself counts repeated text."""
    for factor in factors:
        if not isinstance(factor, int | float | str):
            times = prod(each for each in factors if isinstance(each, int))
            Budget(TEMPLATE_REPEATS).spend(factor.body if isinstance(factor, Message) else factor, times)
            if isinstance(factor, bytes):  # to MiniJinja, a list of numbers
                Budget(TEMPLATE_REPEATS).spend([0], len(factor) * times)
    return 1


def check_padding(*arguments: Any, **named: Any) -> bool:
    """For the arguments of a filter that adds so much to each line or item."""
    for size in (*arguments, *named.values()):
        if isinstance(size, int) and size > TEMPLATE_PADDING:
            raise UsageError(f"{size} is over the limit of {TEMPLATE_PADDING} for an indent or a padding")
    return True


def check_width(method: str, *arguments: Any, **named: Any) -> bool:
    """For the arguments of a method that pads bytes. `expandtabs` pads once for each tab."""
    if method == ".expandtabs":
        return check_padding(*arguments, **named)
    Budget().spend(" ", sum(width for width in arguments if isinstance(width, int) and width > 0))
    return True


def check_map(*arguments: Any, **named: Any) -> bool:
    """Each item may come to hold the arguments."""
    if arguments[:1] in [("tojson",), ("batch",), ("slice",)]:
        check_padding(*arguments[1:2], **named)
    Budget(TEMPLATE_PADDING, 10 * TEMPLATE_PADDING).spend([*arguments, *named.values()])
    return True


def check_format(form: Any) -> bool:
    """For the text whose `format` method is called."""
    fields = "".join(re.findall(r":[^{}]*\}", str(form)))
    Budget().spend(" ", sum(int(width[:20]) for width in re.findall(r"\d+", fields)))
    return True
