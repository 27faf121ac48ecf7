"""WireMock's matchers on one value, as patterns of the device format."""

import re
from typing import Any

from .entries import Unfit, lenient_json
from .java_regex import translated, whole
from .stubs import ANY, around

ABSENT = {"$present": False}
_PLACEHOLDERS = {
    "ignore": ANY,
    "ignore-element": {"$any": [ANY, ABSENT]},
    "any-string": {"$type": "string"},
    "any-number": {"$type": "number"},
    "any-boolean": {"$type": "boolean"},
}
_STEP = re.compile(r"""\.([\w-]+)|\.?\[(?:'([^']*)'|"([^"]*)"|(\d+))\]""")
_STEPS = rf"(?:{_STEP.pattern})*"
_JSON_PATH = re.compile(
    rf"""\$(?P<path>{_STEPS})(?:\.?\[\?\(\s*@(?P<field>{_STEPS})\s*"""
    r"""(?:==\s*(?P<value>'[^']*'|"[^"]*"|[\w.-]+))?\s*\)\])?"""
)


def given(mapping: Any) -> dict[str, Any]:
    """The mapping without the keys that WireMock takes for not given."""
    return {key: value for key, value in mapping.items() if value is not None and value is not False}


def repeated(test: Any) -> Any:
    """The pattern for a header, or for a field of a query or a form, which may come several times."""
    for name in ("hasExactly", "includes"):
        if tests := test.get(name):
            size = {"$size": len(tests)} if name == "hasExactly" else {}
            # In WireMock one value may satisfy several of the matchers.
            each = [{"$includes": [pattern(one)]} for one in tests]
            return (each[0] if len(each) == 1 else {"$all": each}) | size
    if (one := pattern(test)) == ABSENT:
        return one
    return {"$any": [{"$includes": [one]}, ABSENT]} if _takes_nothing(test) else {"$includes": [one]}


def of_body(test: Any) -> Any:
    """The pattern for a body. WireMock takes an empty body for none."""
    if (one := pattern(test)) == ABSENT:
        return ""
    if _takes_nothing(test):
        return {"$any": ["", one]}
    can_be_empty = given(test).keys() & {"matches", "and", "or", "not"} or "" in test.values()
    return {"$all": [{"$not": ""}, one]} if can_be_empty else one


def _takes_nothing(test: Any) -> bool:
    """Whether it holds for a value that is not there."""
    match given(test):
        case {"and": tests}:
            return all(map(_takes_nothing, tests))
        case {"or": tests}:
            return any(map(_takes_nothing, tests))
        case {"not": inner}:
            return not _takes_nothing(inner)
        case {"matchesJsonPath": {"absent": True}}:
            return True
    return bool(given(test).keys() & {"absent", "anything", "doesNotContain", "doesNotMatch"})


def pattern(test: Any) -> Any:
    test = given(test)
    match sorted(test):
        case ["equalTo"]:
            return _string(test["equalTo"])
        case ["caseInsensitive", "equalTo"]:
            return around(r"(?i)\A", _string(test["equalTo"]), r"\Z")
        case ["contains"]:
            return around("", _string(test["contains"]), "")
        case ["matches"]:
            return whole(translated(test["matches"]))
        case ["doesNotContain"]:
            return {"$not": pattern({"contains": test["doesNotContain"]})}
        case ["doesNotMatch"]:
            return {"$not": pattern({"matches": test["doesNotMatch"]})}
        case ["not"]:
            return {"$not": pattern(test["not"])}
        case ["and" | "or" as word]:
            return {"$all" if word == "and" else "$any": [pattern(each) for each in test[word]]}
        case ["absent"]:
            return ABSENT
        case ["anything"]:
            return {"$any": [ANY, ABSENT]}
        case ["equalToXml"]:
            return {"$xml": test["equalToXml"]}
        case ["matchesJsonPath"]:
            return {"$json": _json_path(test["matchesJsonPath"])}
        case ["equalToJson", *flags] if set(flags) <= {"ignoreArrayOrder", "ignoreExtraElements"}:
            return {
                "$json": _json(document(test), "ignoreArrayOrder" in flags, "ignoreExtraElements" in flags)
            }
    raise Unfit(f"fakelan has no equivalent of the matcher {' with '.join(sorted(test))}")


def document(test: Any) -> Any:
    value = test["equalToJson"]
    return lenient_json(value) if isinstance(value, str) else value


def _string(value: Any) -> str:
    if isinstance(value, dict | list):
        raise TypeError
    return "true" if value is True else str(value)


def _json(value: Any, any_order: bool, extra: bool) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"(?s)[$#]\{json-unit\.([^}]*)\}(.*)", value)):
        if found[1] == "regex":
            return {"$type": "string", **whole(translated(found[2]))}
        if found[2] or found[1] not in _PLACEHOLDERS or (found[1] == "ignore-element" and not extra):
            raise Unfit("fakelan has no equivalent of one of its JsonUnit placeholders")
        return _PLACEHOLDERS[found[1]]
    if not isinstance(value, dict | list):
        return value
    size = {} if extra else {"$size": len(value)}
    if isinstance(value, dict):
        keys = {key: _json(item, any_order, extra) for key, item in value.items()}
        is_plain = extra and not any(key.startswith("$") for key in keys)
        return keys if is_plain else {"$type": "mapping", "$keys": keys, **size}
    items = [_json(item, any_order, extra) for item in value]
    if any_order:
        return {"$includes": items, **size}
    return {"$type": "list", "$keys": {str(n): item for n, item in enumerate(items)}} if extra else items


def _json_path(test: Any) -> Any:
    """The pattern for a path of keys and indexes, which may end in a filter such as [?(@.on == true)]."""
    test = given(test) if isinstance(test, dict) else {"expression": test}
    source = test.pop("expression").strip()
    found = _JSON_PATH.fullmatch(source if source.startswith("$") else f"$.{source}")
    if not found or (test and found["field"] is not None):
        raise Unfit("its JSONPath is more than keys, indexes and one last test for equality")
    if found["field"] is not None:
        item = _at(found["field"], ANY if found["value"] is None else _loosely(lenient_json(found["value"])))
        return _at(found["path"], {"$any": [item, {"$includes": [item]}]})
    if not test:
        return _at(found["path"], {**ANY, "$not": {"$any": [None, {"$size": 0}]}})
    if test.keys() == {"absent"}:
        return _at(found["path"], {"$any": [ABSENT, None, []]})
    if test.keys() - {"equalTo", "caseInsensitive", "contains", "matches"}:
        raise Unfit(f"fakelan has no equivalent of matchesJsonPath with {' and '.join(sorted(test))}")
    # WireMock tests the value as text, and each item of a list.
    text = pattern(test)
    scalar = _loosely(text) if isinstance(text, str) else {"$all": [{"$not": {"$type": "list"}}, text]}
    return _at(found["path"], {"$any": [scalar, {"$includes": [scalar]}]})


def _loosely(value: Any) -> Any:
    """JSONPath takes the number 1 and the text "1" for equal."""
    if type(value) in (int, float):
        return {"$any": [value, str(value)]}
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", value):
        return {"$any": [value, lenient_json(value)]}
    return value


def _at(path: str, inner: Any) -> Any:
    for step in reversed(_STEP.findall(path)):
        inner = {"$keys": {"".join(step): inner}}
    return inner
