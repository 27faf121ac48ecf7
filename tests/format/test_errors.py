"""A mistake in a device file is named with its file, line and field."""

import json
import re

import jsonschema
import pytest

import fakelan
from fakelan._format import sources, yaml
from support.cli import fakelan as cli

BOMB = "state:\n  a0: &a0 [1]\n" + "".join(f"  a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2", "1: format: 2, but this fakelan reads 1; upgrade fakelan"),
        ("http:\n  - when: GET /\n    replay: {}", "3: http[0].replay: unknown key; did you mean 'reply'?"),
        (
            "http:\n  rules:\n    - reply:\n        zzz: 1",
            "4: http.rules[0].reply.zzz: unknown key; the keys here are",
        ),
        ("http:\n  - times: soon", "2: http[0].times: expected a whole number, got text"),
        ("http:\n  - reply:\n      status: 42", "3: http[0].reply.status: expected a whole number >= 100"),
        (
            "http:\n  - reply: {status: '404'}",
            "2: http[0].reply: status can't be '404': expected a whole number",
        ),
        ("http:\n  - when: GET status", "2: http[0].when: a path starts with /"),
        ("http:\n  - when: status", '2: http[0].when: expected a request such as "GET /status"'),
        ("http:\n  - when:\n      text: {$regex: '('}", "3: http[0].when.text: bad regex"),
        ("http:\n  - when: {text: {regex: a}}", "2: http[0].when.text: text takes a value, or one of $regex"),
        ("http:\n  - reply: {json: 1, text: a}", "2: http[0].reply: a reply has one body"),
        ("http:\n  - reply: [{text: a}, {text: b}]", "2: http[0].reply[0]: an HTTP request has one reply"),
        ("http:\n  - reply: {file: a.jsn}", "2: http[0].reply.file: no file 'a.jsn' in"),
        ("http:\n  - reply: {file: ../a.json}", "outside the folder are never read"),
        ("http:\n  - reply: {bytes: xyz}", "2: http[0].reply.bytes: expected bytes as hex"),
        ("http:\n  - reply: {headers: {Content-Encoding: br}}", "can't pack a body as br"),
        ("http:\n  - reply: {text: a, headers: {a b: c}}", "2: http[0].reply: 'a b' is not a header name"),
        ("http:\n  - reply: {text: a, status: ok}", "2: http[0].reply: status can't be"),
        ("http:\n  - reply: {text: '{{ nope }}'}", "2: http[0].reply.text: unknown name 'nope'"),
        (
            "http:\n  - reply: {text: a, set: {b: c}}",
            "2: http[0].reply.set: set writes into a json or file body",
        ),
        ("http:\n  - reply: {template: ''}", "2: http[0].reply.template: no file ''"),
        (
            "http:\n  - reply:\n      json: {{ state }}",
            '3: a key must be text (put a template in quotes: "{{',
        ),
        ("http:\n  - reply:\n      text: {{ a }} b", "put a template in quotes"),
        ("http:\n  - handler: nope", "2: http[0].handler: 'nope' needs a device.py"),
        ("state: {a: 1}\nhttp:\n  - set: {b.c: 1}", "3: http[0].set.b.c: the state has no 'b'; it has a"),
        ("http:\n  - sequence: [{}]\n    reply: {}", "3: http[0].reply: with a sequence, this goes inside"),
        ("http:\n  - push: {to: websockets}", "2: http[0].push.to: no channel 'websockets'"),
        ("udp:\n  - reply: {status: 200}", "2: udp[0].reply.status: a udp reply has no status"),
        ("udp:\n  - when: {path: /a}", "2: udp[0].when.path: a udp message has no path"),
        ("websocket:\n  on_connect: {reply: {close: 1006}}", "1006 is not a close code"),
        ("tcp: {framing: {}}", "1: tcp.framing: give one of"),
        ("timers: [{push: {}}]", "1: timers[0]: a timer has either every or after"),
        ("mdns: {txt: {}}", "1: mdns: missing the key type"),
        ("state: {a: 1}\nstate: {b: 2}", "2: the key 'state' is given twice"),
        ("state:\n\ta: 1", "indent with spaces, not tabs"),
        ("state: !!python/object/apply:os.getpid []", "1: YAML tags are not supported"),
        ("state: &a {b: *a}", "1: no anchor &a"),
        ("state:\n  colour: #ff0000", "2: # starts a comment, so this value is empty"),
        ("tcp: {framing: {delimiter: '\\r'}}", "YAML reads an escape only in double quotes"),
        ("http:\n  - when: {json: {a: {$regexp: b}}}", "expected $regex with a string"),
        ("http:\n  - when: {method: [GET, PUT]}", "method takes one value"),
        ("state:\n\xa0\xa0on: true", "2: odd key '\\xa0\\xa0on' (there is a no-break space"),
        ("format:\xa01\nhttp: []", "there is a no-break space"),
        ("```yaml\nhttp: []", "in '```yaml'"),
        ("- a", "1: expected a mapping, got a list"),
        ("state: {}\n---\nhttp: []", "3: a device file holds one document"),
        pytest.param("state: " + "[" * 101 + "]" * 101, "1: nested more than 100 levels", id="deep"),
        pytest.param(BOMB, "aliases add more than 100000 values", id="aliases"),
        ("# Küche\n".encode("cp1252"), "1: not UTF-8"),
        ("state: {}".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_mistakes(lan, folder, text, message):
    with pytest.raises(fakelan.FixtureError, match=rf"lamp/device\.yaml:.*{re.escape(message)}"):
        lan.add(folder(text, {"a.json": "1"}))
    assert lan.devices == {}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"device.yaml": "state: {s: {file: s.json}}", "s.json": '{\n"a": 1,\n}'},
            "s.json:3: JSON is malformed",
        ),
        ({}, "no device.yaml, and no file to serve"),
        ({"device.yaml.txt": "http: []"}, "device.yaml.txt: a device file must be named device.yaml"),
        ({"device.yaml": "{}", "device.json": '{"format": 1}'}, "both define this device"),
        ({"device.json": '{"format": "1"}'}, "format: expected a whole number"),
        (
            {"device.yaml": "state: {s: {file: s.json}}", "s.json": '{"a": NaN}'},
            "invalid character, at 'NaN}'",
        ),
        ({"device.yaml": "state: {s: {file: s.json}}", "s.json": ""}, "s.json:1: the file is empty"),
        ({"device.py": "a = 1\nb = nope"}, "device.py:2: NameError"),
        ({"device.py": "\n\ndef broken(:"}, "device.py:1: SyntaxError"),
        (
            {"device.json": '{"format": 1,\n"http": [\n{"tims": 1}]}'},
            "device.json:3: http[0].tims: unknown key",
        ),
    ],
)
def test_mistakes_in_other_files(lan, folder, files, message):
    with pytest.raises(fakelan.FixtureError, match=re.escape(message)):
        lan.add(folder(files=files))


def test_yaml_stays_what_its_author_meant():
    text = "on: off\nno: [yes, 08:00, 007, 1_000, 2027-01-02, 123456e78901, '1']\n1: [true, ~, -3, 0.5, 0x1f]"
    assert yaml.parse(text)[0] == {
        "on": "off",
        "no": ["yes", "08:00", "007", "1_000", "2027-01-02", "123456e78901", "1"],
        "1": [True, None, -3, 0.5, 31],
    }
    assert yaml.parse("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")[0]["b"] == {"x": 1, "y": 2}


def test_the_json_schema_accepts_the_bundled_devices_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").stdout))
    validator.check_schema(validator.schema)
    assert len(sources.bundled()) >= 5
    for name in sources.bundled():
        validator.validate(yaml.parse((sources.BUNDLED / name / "device.yaml").read_text())[0])
    assert not validator.is_valid({"http": [{"replay": {}}]})


def test_numbers_that_are_sent_as_text_keep_their_spelling():
    text = "mdns: {txt: {fw: 1.10, id: 0x1F}}\nstate: {headers: {fw: 1.10}}"
    assert yaml.parse(text)[0] == {
        "mdns": {"txt": {"fw": "1.10", "id": "0x1F"}},
        "state": {"headers": {"fw": 1.1}},
    }
