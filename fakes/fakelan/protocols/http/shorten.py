"""Rewrites a recorded section as a person would write it, with the same meaning."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from fakelan.protocol.recording import Spec

from .shared_headers import merged

_OWN_NAME = re.compile(r"\{\{ (?!now\b|device\.|\")")  # one that only its own rule may have
_WHOLE = re.compile(r"\{\{ state\.(\w+) \}\}")


def shortened(section: Spec) -> Spec:
    rules = [rule | {"when": _with_line(rule["when"])} for rule in section.get("rules", ())]
    rules, headers = _shared_headers(rules)
    rules, documents = _documents(rules)
    parts = {"headers": headers, "documents": documents, "rules": rules}
    return {key: value for key, value in section.items() if key != "rules"} | {
        k: v for k, v in parts.items() if v
    }


def _with_line(when: Any) -> Any:
    """The `when` with a request line for its method and path."""
    if not isinstance(when, dict) or type(when.get("method")) is not str or type(when.get("path")) is not str:
        return when
    rest = {key: value for key, value in when.items() if key not in ("method", "path")}
    line, query = f"{when['method']} {when['path']}", rest.get("query")
    is_plain = query and all(type(v) is str and re.fullmatch(r"[\w.,:-]+", k + v) for k, v in query.items())
    if query is None:
        line += "?"
    elif is_plain:
        line += "?" + "&".join(f"{key}={value}" for key, value in rest.pop("query").items())
        strict = [each for each in _listed(rest.pop("strict", [])) if each != "query"]
        rest |= {"strict": strict[0] if len(strict) == 1 else strict} if strict else {}
    return {"request": line, **rest} if rest else line


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _replies(rules: list[Spec]) -> Iterator[Spec]:
    for rule in rules:
        for step in rule.get("sequence", [rule]):
            yield from (each for each in _listed(step.get("reply", {})) if not each.get("raw"))


def _shared_headers(rules: list[Spec]) -> tuple[list[Spec], Spec]:
    """The rules, and the headers that nearly all their replies had, each with its commonest value."""
    rules = [_each_reply(rule, _without_implied) for rule in rules]
    replies = [each for each in _replies(rules) if isinstance(each.get("headers", {}), dict)]
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for reply in replies:
        for name, value in reply.get("headers", {}).items():
            if type(value) is str and not _OWN_NAME.search(value):
                values[name][value] += 1
    with_body = sum(map(_has_body, replies))
    shared = {}
    for name, counts in values.items():
        [(value, uses)] = counts.most_common(1)
        if uses > 1 and 4 * counts.total() >= 3 * (
            with_body if name.lower() == "content-type" else len(replies)
        ):
            shared[name] = value
    if not shared:
        return rules, {}
    return [_each_reply(rule, lambda reply: _without(reply, shared)) for rule in rules], shared


def _each_reply(part: Spec, change: Callable[[Spec], Spec]) -> Spec:
    if "sequence" in part:
        return part | {"sequence": [_each_reply(each, change) for each in part["sequence"]]}
    replies = [change(each) for each in _listed(part.get("reply", {}))]
    rest = {key: value for key, value in part.items() if key != "reply"}
    return rest if replies == [{}] else part | {"reply": replies[0] if len(replies) == 1 else replies}


def _without_implied(reply: Spec) -> Spec:
    """A JSON body brings its own Content-Type."""
    is_json = "json" in reply or str(reply.get("file")).endswith(".json")
    if is_json and reply.get("headers") == {"Content-Type": "application/json"}:
        return {key: value for key, value in reply.items() if key != "headers"}
    return reply


def _has_body(reply: Spec) -> bool:
    return not reply.keys().isdisjoint(("json", "text", "bytes", "file", "template"))


def _without(reply: Spec, shared: Spec) -> Spec:
    headers = reply.get("headers", {})
    if reply.get("raw") or isinstance(headers, list):
        return reply
    given = merged(shared, {}, _has_body(reply))
    own = {name: value for name, value in headers.items() if given.get(name) != value}
    if merged(shared, own, _has_body(reply)) != headers:
        return reply | {"headers": [{name: value} for name, value in headers.items()]}
    return (
        reply | {"headers": own} if own else {key: value for key, value in reply.items() if key != "headers"}
    )


def _documents(rules: list[Spec]) -> tuple[list[Spec], Spec]:
    """One line for each path whose only learned rules read a whole document and merge into it."""
    readers = {}
    for rule in rules:
        reply = rule.get("reply")
        if rule.keys() == {"when", "reply"} and type(rule["when"]) is str and type(reply) is dict:
            line, whole = (
                re.fullmatch(r"GET ([^{]*)\?", rule["when"]),
                _WHOLE.fullmatch(str(reply.get("json"))),
            )
            if line and whole and reply.keys() <= {"json", "indent", "etag"}:
                readers[line[1]] = whole[1], rule
    documents, used = {}, set()
    for rule in rules if readers else ():
        when = rule["when"]
        if type(when) is not dict or when.keys() != {"request", "json", "strict"} or when["strict"] != "json":
            continue
        method, _, path = when["request"].removesuffix("?").partition(" ")
        if path in readers and path not in documents and (keys := _merged_keys(rule, readers[path][0])):
            name, reader = readers[path]
            style = {key: value for key, value in reader["reply"].items() if key != "json"}
            answer = {} if rule.get("reply") == reader["reply"] else {"reply": rule.get("reply", {})}
            documents[path] = {"state": name, "write": method, "keys": keys, **answer, **style}
            used |= {id(rule), id(reader)}
    return [rule for rule in rules if id(rule) not in used], documents


def _merged_keys(rule: Spec, name: str) -> Spec | None:
    """The keys and their types, if the rule only merges any of them into this document."""
    patterns = rule["when"]["json"]
    if type(patterns) is not dict or any(type(each) is not dict for each in patterns.values()):
        return None
    [first, *others] = patterns
    keys = {key: each.get("$optional" if others else "$present") for key, each in patterns.items()}
    writes = {key: value for key, value in rule.items() if key not in ("when", "reply")}
    plain = (
        {"merge": {name: "{{ request.json }}"}}
        if others
        else {"set": {f"{name}.{first}": f"{{{{ request.json.{first} }}}}"}}
    )
    return keys if writes == plain and all(type(each) is str for each in keys.values()) else None
