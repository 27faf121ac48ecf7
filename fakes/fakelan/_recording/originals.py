"""Lets a request that holds an original value match the rule that was saved with its stand-in.

A client learns most stand-ins from the fake's replies, but it may have a MAC address or a serial number in its
own settings. So such a rule gets a looser copy, which takes any value of the original's length. Where several
rules would then take the same requests, each copy asks for the fewest characters that tell the originals apart.
"""

import copy
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any
from urllib.parse import unquote

from .._engine.data import encode
from .._engine.parts import decode_path, parse_fields
from .redaction import CREDENTIALS, Secret
from .redaction.layers import binary, text
from .redaction.spellings import Index
from .rules.interaction import Spec
from .rules.matching import sizes

_REQUEST_LINE = re.compile(r"([A-Z_-]+) (/[^?]*)(?:\?(.*))?")
# The keys of a `when` that hold no plain value of the message.
_NOT_VALUES = ("request", "method", "protocol", "port", "strict", "state", "connection", "if")
# How a recorder tests a field that is no key of a `when`.
_FIELD_TEST = re.compile(r"""(request\.\w+) == ("(?:[^"\\]|\\.)*"|\d+\b(?!\.))""")


def accept_originals(document: Spec, originals: Mapping[str, Secret]) -> None:
    """Adds the copies to each list of rules in a device file's document."""
    loosener = _Loosener(originals)
    _open_endpoints(document, loosener)
    for rules in list(_lists(document, "when")) if originals else ():
        alike: dict[bytes, list[tuple[int, list[Secret]]]] = defaultdict(list)
        for number, rule in enumerate(rules):
            if "when" in rule:
                loose, secrets = loosener.when(rule["when"], set())
                if secrets:
                    alike[encode(loose)].append((number, secrets))
        copies: dict[int, list[Spec]] = {}
        for group in alike.values():
            telling = _telling([secrets for _, secrets in group])
            # A random key may also be a nonce, which is new each time, so the first rule takes the rest.
            rest = telling and all(each.kind == "key" for each in group[0][1])
            copies[group[-1][0]] = [
                {key: copy.deepcopy(value) for key, value in rules[number].items() if key != "read"}
                | {"when": loosener.when(rules[number]["when"], places)[0]}
                for number, places in [
                    *((n, telling) for n, _ in group),
                    *[(group[0][0], set())] * bool(rest),
                ]
            ]
        rules[:] = [each for number, rule in enumerate(rules) for each in (rule, *copies.get(number, ()))]


def _open_endpoints(document: Spec, loosener: "_Loosener") -> None:
    """Pushes name an endpoint by its path, so it gets no copy. It takes any value, if no other would then too."""
    paths = {each["path"] for found in _lists(document, "path") for each in found if "path" in each}
    opened = {path: loosener.endpoint(path) for path in paths}
    counts = Counter(opened.values())
    renamed = {old: new for old, new in opened.items() if new != old and counts[new] == 1}

    def rename(value: Any) -> None:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(each, dict | list):
                rename(each)
            elif key in ("path", "to") and each in renamed:
                value[key] = renamed[each]

    if renamed:
        rename(document)


def _lists(value: Any, key: str) -> Iterator[list[Spec]]:
    """The outermost lists of mappings that have this key."""
    if isinstance(value, list) and any(isinstance(each, dict) and key in each for each in value):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _lists(each, key)


def _telling(rows: list[list[Secret]]) -> set[tuple[int, int]]:
    """Which characters, each as a secret's number and a distance from its end, tell these rules apart."""
    chosen: set[tuple[int, int]] = set()
    marks = [""] * len(rows)
    for number, column in enumerate(zip(*rows, strict=True)):
        if any(each.kind in CREDENTIALS for each in column):
            continue  # no character of a credential is ever kept
        for back in range(1, min(len(each.value) for each in column) + 1):
            longer = [mark + each.value[-back].lower() for mark, each in zip(marks, column, strict=True)]
            if len(set(longer)) > len(set(marks)):
                chosen.add((number, back))
                marks = longer
    return chosen


class _Loosener:
    def __init__(self, originals: Mapping[str, Secret]) -> None:
        self._whole = dict(originals)
        self._index: Index[Secret] = Index()
        for new, secret in originals.items():
            if len(new) >= 6:
                self._index.add(binary(new), secret)
                self._index.add(binary(re.escape(new)), secret)
                self._index.add(binary(new).hex().encode(), secret._replace(value=binary(secret.value).hex()))
        self._met: list[Secret] = []
        self._telling: set[tuple[int, int]] = set()

    def when(self, when: str | Spec, telling: set[tuple[int, int]]) -> tuple[Spec, list[Secret]]:
        """The looser conditions, and the secrets that they leave open."""
        self._met, self._telling = [], telling
        loose: Spec = {"request": when} if isinstance(when, str) else dict(when)
        tests = [_FIELD_TEST.sub(self._field_test, loose["if"])] if "if" in loose else []
        for name in [name for name in loose if name not in _NOT_VALUES]:
            before = len(self._met)
            if name == "json" and self._has_open_key(exact := _exact(loose[name])):
                pieces = re.findall(
                    r'"(?:[^"\\]|\\.)*"|[^\s,:\[\]{}]+|\S', json.dumps(exact, ensure_ascii=False)
                )
                loose["text"] = {
                    "$regex": self._regex(r"\s*".join(["", *map(re.escape, pieces), ""]), str, True)
                }
                del loose[name]
                continue
            if name == "path" and isinstance(loose[name], str):
                loose[name] = self._path(loose[name])
                continue
            was_exact, loose[name] = _exact(loose[name]) is not None, self._value(loose[name], name == "text")
            if name == "json" and was_exact and len(self._met) > before:
                tests += sizes(loose[name], "request.json")
            elif name == "form" and was_exact and len(self._met) > before:
                tests.append(f"request.form | length == {len(loose[name])}")
        if line := _REQUEST_LINE.fullmatch(loose.get("request", "")):
            del loose["request"]
            loose = {"method": line[1], "path": self._path(line[2]), **loose}
            if line[3] is not None:
                query = parse_fields(line[3])
                loose["query"] = {name: self._value(each) for name, each in query.items()}
                tests.append(f"request.query | length == {len(query)}")
        return loose | ({"if": " and ".join(f"({each})" for each in tests)} if tests else {}), self._met

    def endpoint(self, path: str) -> str:
        """The path with a capture for each segment or query value that is a stand-in."""
        numbers = count(1)
        return re.sub(
            r"(?<=[/=])[^/?&=]+",
            lambda part: f"{{any{next(numbers)}}}" if unquote(part[0]) in self._whole else part[0],
            path,
        )

    def _field_test(self, test: re.Match[str]) -> str:
        """The looser test of a field that is one stand-in: of the original's length and telling characters."""
        stand_in, number = str(json.loads(test[2])), len(self._met)
        if len(stand_in) < 4 or not (secret := self._whole.get(stand_in)):
            return test[0]
        self._met.append(secret)
        if secret.kind in CREDENTIALS:
            return f"{test[1]} is defined"
        field, backs = f"({test[1]} | string)", sorted(b for owner, b in self._telling if owner == number)
        telling = [f"{field}[-{back}] | lower == {json.dumps(secret.value[-back].lower())}" for back in backs]
        return " and ".join([f"{field} | length == {len(secret.value)}", *telling])

    def _path(self, path: str) -> Any:
        def literal(part: str) -> str:
            pieces = re.split(r"\{(\w+)\}", part)
            return "".join(f"(?P<{p}>[^/]+)" if n % 2 else re.escape(p) for n, p in enumerate(pieces))

        before, regex = len(self._met), self._regex(decode_path(path), literal)
        return {"$regex": regex} if len(self._met) > before else path

    def _value(self, value: Any, is_escaped: bool = False) -> Any:
        before = len(self._met)
        loose: Any
        if isinstance(value, list):
            loose = [self._value(each) for each in value]
        elif not isinstance(value, dict):
            loose = {"$regex": self._regex(str(value), re.escape, is_escaped)}
        elif "$exact" in value:
            loose = self._members(value["$exact"], is_escaped)
        elif "$regex" in value:
            loose = value | {"$regex": self._regex(value["$regex"], str, is_escaped, "")}
        else:
            is_fixed = ("$present", "$not", "$size", "$type", "$xml").__contains__
            loose = {key: each if is_fixed(key) else self._value(each) for key, each in value.items()}
        return loose if len(self._met) > before else value

    def _members(self, exact: Any, is_escaped: bool) -> Any:
        """The members of an exact value, each exact unless it holds a stand-in."""

        def member(each: Any) -> Any:
            return self._value(
                {"$exact": each} if isinstance(each, dict | list) or "{" in str(each) else each
            )

        if isinstance(exact, dict):
            return {key: member(each) for key, each in exact.items()}
        return list(map(member, exact)) if isinstance(exact, list) else self._value(exact, is_escaped)

    def _has_open_key(self, value: Any) -> bool:
        if isinstance(value, dict):
            return any(key in self._whole or self._has_open_key(each) for key, each in value.items())
        return isinstance(value, list) and any(map(self._has_open_key, value))

    def _regex(
        self, string: str, literal: Callable[[str], str], is_escaped: bool = False, anchor: str = r"\A"
    ) -> str:
        data, parts, done = binary(string), [], 0
        whole = self._whole.get(string) if len(string) >= 4 else None
        for start, end, secret in [(0, len(data), whole)] if whole else self._index.find(data):
            if start >= done:
                parts += [literal(text(data[done:start])), self._gap(secret, is_escaped)]
                done = end
        return "".join([anchor, *parts, literal(text(data[done:])), anchor and r"\Z"])

    def _gap(self, secret: Secret, is_escaped: bool) -> str:
        number, value = len(self._met), secret.value
        self._met.append(secret)
        if secret.kind in CREDENTIALS:
            return ".+?"
        backs = sorted((back for owner, back in self._telling if owner == number), reverse=True)
        # Under escapes a sign takes several characters.
        unit = r"(?>%\w\w|\\u\w{4}|\\.|&#?\w+;|.)" if is_escaped and not value.isalnum() else "."
        parts, left = [], len(value)
        for back in [*backs, 0]:
            parts.append(f"{unit}{{{left - back}}}" if left > back else "")
            if back:
                character = value[-back]
                parts.append(f"(?i:{character})" if character.isascii() and character.isalnum() else unit)
            left = back - 1
        return "".join(parts)


def _exact(matcher: Any) -> Any:
    return matcher.get("$exact") if isinstance(matcher, dict) else None
