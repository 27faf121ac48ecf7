"""The settings of one test's sweep, from its marker, the command line and the configuration file."""

import pkgutil
from dataclasses import dataclass, fields
from typing import Any

import pytest

from .._clock.units import seconds
from .._errors import UsageError, suggestion


@dataclass(frozen=True)
class Settings:
    """The marker's arguments."""

    raises: tuple[type[BaseException], ...] | None = None
    fields: bool = False
    strict: bool = False
    accept: tuple[str, ...] = ()
    budget: int = 1000
    repeats: int = 2
    run_limit: float = 3600


def settings_of(item: pytest.Item) -> Settings:
    """The nearest marker wins over the file, and the command line over both. What they accept adds up."""
    config, known = item.config, [field.name for field in fields(Settings)]
    given: dict[str, Any] = {}
    accept = list(config.getini("fakelan_accept"))
    if names := config.getoption("fakelan_raises") or config.getini("fakelan_raises"):
        given["raises"] = [_named(each) for name in names for each in name.split(",")]
    for marker in reversed(list(item.iter_markers("fakelan_sweep"))):
        if marker.args:
            raise UsageError("the fakelan_sweep marker takes only keywords, as in raises=MyError")
        if unknown := marker.kwargs.keys() - set(known):
            raise UsageError(
                f"the fakelan_sweep marker has no {min(unknown)}; {suggestion(min(unknown), known)}"
            )
        given |= marker.kwargs
        accept += _several(marker.kwargs.get("accept", ()))
    if config.getoption("fakelan_fields"):
        given["fields"] = True
    if (budget := config.getoption("fakelan_budget")) is not None:
        given["budget"] = budget
    if given.get("raises") is not None:
        given["raises"] = tuple(_several(given["raises"]))
        for each in given["raises"]:
            if not (isinstance(each, type) and issubclass(each, BaseException)):
                raise UsageError(f"raises takes exception classes, not {each!r}")
    for name in ("budget", "repeats"):
        if name in given and (type(given[name]) is not int or given[name] < 1):
            raise UsageError(f"{name} is a whole number from 1, not {given[name]!r}")
    if "run_limit" in given:
        given["run_limit"] = seconds(given["run_limit"], "run_limit")
        if not given["run_limit"]:
            raise UsageError("run_limit must be positive")
    if not all(isinstance(each, str) for each in accept):
        raise UsageError("accept takes the names of findings, as a report gives them")
    given["accept"] = tuple(accept)
    return Settings(**given)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _named(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name if "." in name or ":" in name else f"builtins.{name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"can't find the exception {name!r}, named like wled.WLEDError: {error}") from None
