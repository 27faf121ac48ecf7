"""The closest rule is the one that a person would name."""

import json
import random
import re
import string
from collections import Counter
from contextlib import suppress
from urllib.parse import urlencode

import pytest
import requests
from websockets.sync.client import connect

import fakelan
from fakelan._engine.data import put
from fakelan._engine.match import Check, Equal, Regex
from fakelan._engine.message import Message, Reading
from fakelan._engine.nearest import nearest
from fakelan._format.sources import bundled


def closest(lan, device):
    """The closest rule's line in its file, and the whole explanation."""
    with pytest.raises(fakelan.TrafficError) as caught:
        lan.check()
    rule = next(
        r
        for r in device._server.fixture.layer.rules
        if str(r.place) == device.journal.unmatched[0].problem.closest
    )
    return {each.key: each.expected for each in rule.matcher.fixed}, str(caught.value)


def test_a_slip_in_a_path_names_the_rule_that_takes_the_body(lan):
    strip = lan.add("wled")
    requests.post(f"{strip.url}/json/stat", json={"on": True})
    rule, text = closest(lan, strip)
    assert rule["method",] == "POST"
    assert "method:" not in text


def test_a_wrong_method_names_the_rule_that_takes_the_body(lan):
    light = lan.add("elgato")
    requests.post(f"{light.url}/elgato/lights", json={"lights": [{"on": 1}]})
    assert "method: expected PUT, got POST" in closest(lan, light)[1]


def test_a_handler_that_sees_everything_is_not_blamed_for_a_misspelt_call(lan):
    relay = lan.add("shelly")
    with connect(f"ws://{relay.address}/rpc") as client:
        client.send(
            json.dumps({"id": 1, "src": "t", "method": "Switch.Sett", "params": {"id": 0, "on": True}})
        )
        client.recv(10)
    assert 'json.method: expected "Switch.Set", got "Switch.Sett"' in closest(lan, relay)[1]


@pytest.mark.parametrize(
    ("body", "got"),
    [
        (b"{'on': true}", "one that is not JSON: object keys must be strings (byte 1), in {'on': true}"),
        (b"", "no body"),
    ],
)
def test_a_body_that_is_not_json_says_so_once_and_where(lan, body, got):
    device = lan.add({"http": [{"when": {"json": {"on": {"$present": True}, "id": 1}}}]})
    requests.put(device.url, body)
    assert device.journal[0].problem.differences == [("json", "a JSON body", got)]
    lan.expect_unmatched()


def test_a_misspelt_key_is_pointed_out(lan):
    device = lan.add({"http": [{"when": {"json": {"method": name}}} for name in ("start", "stop")]})
    requests.put(device.url, json={"mehtod": "stop"})
    assert """expected "stop", got nothing (but there is a key 'mehtod')""" in closest(lan, device)[1]


def example(condition):
    """A value that the condition accepts, if one is easy to think of."""
    if type(condition) is Equal:
        return [condition.expected]
    guesses = ["x", 1, {}, True]
    if type(condition) is Regex:
        text = re.sub(r"\(\?P<\w+>(?:\[\^/\]\+|\.\*)\)", "7", condition.pattern.pattern)
        text = re.sub(r"\((?:\?P<\w+>|\?:)?([^|()]*)[^()]*\)\??", r"\1", text)
        guesses = [re.sub(r"\\[AZ]|[\\^$?]", "", text.partition("|")[0])]
    if type(condition) is Check and (size := re.fullmatch(r"a list of (\d+)", str(condition.expected))):
        guesses = [[{}] * int(size[1])]
    return [guess for guess in guesses if condition.accepts(guess)][:1]


def parts_for(rule):
    """What a client that means this rule would send, by field."""
    parts = {}
    for condition in rule.matcher.fixed:
        if found := example(condition):
            parts = put(parts, condition.key, found[0]) if condition.key[0] != "segments" else parts
    if (
        "json" not in parts
        and parts.get("method") in ("POST", "PUT", "PATCH")
        and not parts.keys() & {"form", "xml"}
    ):
        parts["json"] = {"a": 1}
    return parts


def message_of(parts):
    body = json.dumps(parts["json"]) if "json" in parts else urlencode(parts.get("form", {}), True)
    body = body or "".join(f"<{name}>{text}</{name}>" for name, text in parts.get("xml", {}).items())
    target = parts.get("path", "/") + (f"?{urlencode(parts['query'], True)}" if parts.get("query") else "")
    fields = {
        name: value for name, value in parts.items() if name not in ("json", "form", "xml", "path", "query")
    }
    fields["_endpoint"] = fields.pop("endpoint", None)
    if "xml" in parts:
        body = f"<all>{body}</all>"
    return Reading(Message(body.encode(), target=target, **fields))


def mistyped(text, chance):
    at = chance.choice([n for n, letter in enumerate(text) if letter.isalpha()])
    return (
        text[:at]
        + chance.choice([c for c in string.ascii_lowercase if c != text[at].lower()])
        + text[at + 1 :]
    )


def mistakes(parts, chance):
    """Each with one path letter, the method or one key changed."""
    if re.search("[a-zA-Z]", parts.get("path", "")):
        yield "path", {**parts, "path": mistyped(parts["path"], chance)}
    if "method" in parts:
        yield (
            "method",
            {**parts, "method": chance.choice([m for m in ("GET", "POST", "PUT") if m != parts["method"]])},
        )
    for field in ("json", "query", "form", "headers", "xml"):
        for key in parts[field] if isinstance(parts.get(field), dict) else ():
            if re.search("[a-zA-Z]", key):
                yield (
                    "key",
                    {
                        **parts,
                        field: {mistyped(k, chance) if k == key else k: v for k, v in parts[field].items()},
                    },
                )


def sees_everything(rule):
    return rule.steps[0].handler and all(
        each.key[0] in ("protocol", "endpoint") for each in rule.matcher.fixed
    )


def answering(rules, request, scope):
    """The rules that would see the request, up to the one that would answer it."""
    found = []
    for rule in rules:
        with suppress(fakelan.FakelanError):
            found += [] if rule.matcher.failures(request, scope) else [rule]
        if found and not sees_everything(found[-1]):
            break
    return found


def facts(rule):
    return {(each.key, str(each.expected)) for each in rule.matcher.fixed}


def test_the_closest_rule_is_the_mistyped_one_in_every_bundled_device(lan):
    """Rules that differ only in what they ask of the state are one rule to a client, and count as one here."""
    chance, tried, wrong = random.Random(0), Counter(), []
    for name in bundled():
        server = lan.add(name)._server
        scope, rules = server.engine.scope().snapshot(), server.fixture.layer.rules
        for rule in rules:
            parts = parts_for(rule)
            if answering(rules, message_of(parts), scope)[-1:] != [rule] or sees_everything(rule):
                continue  # as it stands, the request is not this rule's
            for kind, mistake in mistakes(parts, chance):
                request = message_of(mistake)
                if all(map(sees_everything, fitting := answering(rules, request, scope))):
                    found, _ = nearest(
                        request, scope, rules, dict.fromkeys(fitting, "its handler returned None")
                    )
                    tried[kind] += 1
                    if facts(found) != facts(rule):
                        wrong.append(f"{name}: {request} meant {rule.place}, not {found.place}")
    print(f"{tried.total() - len(wrong)} of {tried.total()} right: {dict(tried)}", *wrong, sep="\n")
    assert min(tried[kind] for kind in ("path", "method", "key")) >= 40
    assert len(wrong) <= 0.02 * tried.total()
