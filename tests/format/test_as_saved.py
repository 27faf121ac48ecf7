"""A device folder as people really write and save it gives the right result, or a message with the cause."""

import subprocess
import sys
import unicodedata

import pytest
import requests

import fakelan
from fakelan._format import sources, yaml
from fakelan._format.check import mistakes


def load(root):
    return sources.load(root)[""]


@pytest.mark.parametrize(
    ("word", "value"),
    [
        *[(word, float(word)) for word in ("1e3", "10e3", "10E-3", "2.50e3", "1.0e+300", ".5")],
        *[(word, word) for word in ("123456e78901", "123456789e01", "123e45", "1e999", "007", "1_000")],
    ],
)
def test_one_rule_for_numbers(word, value):
    assert repr(yaml.parse(f"a: {word}")[0]["a"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("state: {s: {on:true, bri:5}}", 1),
        ("state: {s: {name:lamp}}", 1),
        ("state:\n  s:\n    on:true", 3),
        ("state:\n  s:\n    bri:5\n    name:lamp", 3),
        ("state:\n  s:\n    - name:'lamp'\n      on:true", 3),
        ("state:\n  s:\n    bri:5\n    on: true", 4),
    ],
)
def test_a_missing_space_after_a_colon_is_named(folder, text, line):
    with pytest.raises(fakelan.FixtureError, match=rf"device.yaml:{line}: .*needs a space after its colon"):
        load(folder(text))


def test_words_with_colons_stay_words():
    text = "a: on:true\nb: [switch:0]\nc:\n  - switch:0\n  - uuid:1\nd:\n  urn:a:b\nswitch:0:\ne: {'x:y':, z:0: 1}"
    assert yaml.parse(text)[0] == {
        "a": "on:true",
        "b": ["switch:0"],
        "c": ["switch:0", "uuid:1"],
        "d": "urn:a:b",
        "switch:0": None,
        "e": {"x:y": None, "z:0": 1},
    }


def test_aliases_of_long_text_are_refused(folder):
    text = f"state:\n  a: &a {'x' * 200_000}\n  b: &b [{'*a,' * 10}]\n  c: [{'*b,' * 10}]"
    with pytest.raises(fakelan.FixtureError, match="4: aliases add more than 16777216 characters"):
        load(folder(text))


def test_yaml_is_read_without_libyaml():
    program = (
        "import sys; sys.modules['yaml._yaml'] = None\n"
        "import yaml, fakelan\n"
        "assert not yaml.__with_libyaml__\n"
        "with fakelan.Lan() as lan: print(lan.add('elgato').state['lights']['numberOfLights'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


def test_a_repeated_key_in_a_json_definition_is_an_error(folder):
    text = '{"format": 1, "state": {"a": {"b": "\\"b\\": {"}, "b": "\\u003a"},\n"http": [],\n%s"udp": []}'
    assert load(folder(files={"device.json": text % ""})).spec.state["b"] == ":"
    with pytest.raises(fakelan.FixtureError, match=r"device\.json:3: the key 'http' is given twice"):
        load(folder(files={"device.json": text % '"http": [], '}))


@pytest.mark.parametrize("saved", ["NFC", "NFD"])
@pytest.mark.parametrize("typed", ["NFC", "NFD"])
def test_a_name_is_the_same_however_its_letters_are_composed(lan, folder, saved, typed):
    spec = """
        state: {s: {file: tür.json}}
        http: [{when: "GET /pick/{name}", reply: {file: "bäder/{{ request.params.name }}.txt"}}]
        """
    files = {"küche.json": "1", "tür.json": "2", "bäder/süd.txt": "3"}
    files = {unicodedata.normalize(saved, name): text for name, text in files.items()}
    over = folder(files={unicodedata.normalize(typed, "tür.json"): "4"}, name="over")
    device = lan.add(folder(unicodedata.normalize(typed, spec), files), fixtures=over)
    paths = [unicodedata.normalize(typed, path) for path in ("/küche", "/tür", "/pick/süd")]
    assert [requests.get(device.url + path).text for path in paths] == ["1", "4", "3"]


def test_a_link_out_of_the_folder_is_named_as_the_cause(lan, folder, tmp_path):
    cause = r"is a link to .*shared.*, and links are followed only to data files in the same device folder"
    shared = folder(files={"s.json": "1"}, name="shared")
    root = folder("state: {s: {file: own.json}}", {"own.json": "2"})
    (root / "s.json").symlink_to(shared / "s.json")
    (root / "more").symlink_to(shared)
    assert requests.get(f"{lan.add(root).url}/s").status_code == 404
    with pytest.raises(fakelan.TrafficError, match=cause):
        lan.check()
    assert len([each for each in mistakes(load(root)) if "is a link" in each]) == 2
    (over := tmp_path / "over").mkdir()
    (over / "own.json").symlink_to(shared / "s.json")
    with pytest.raises(fakelan.FixtureError, match=cause):
        lan.add(root, fixtures=over)
    for name in ("s.json", "more/s.json"):
        with pytest.raises(fakelan.FixtureError, match=cause):
            lan.add(folder(f"http: [{{reply: {{file: {name}}}}}]"))


def test_a_file_reply_follows_the_state_that_was_read_from_it(lan, folder):
    spec = """
        state: {s: {file: s.json}, t: {file: t.txt}}
        http:
          - {when: GET /fixed, reply: {file: s.json}}
          - {when: GET /set, reply: {file: s.json, set: {id: 7}}}
          - {when: "GET /pick/{name}", reply: {file: "{{ request.params.name }}.json"}}
        """
    device = lan.add(folder(spec, {"s.json": '{ "v": 1 }', "t.txt": "old"}))

    def answers():
        return [requests.get(device.url + path).text for path in ("/fixed", "/set", "/pick/s", "/t")]

    assert answers() == ['{ "v": 1 }', '{"v":1,"id":7}', '{ "v": 1 }', "old"]
    device.state.update(s={"v": 2}, t="new")
    assert answers() == ['{"v":2}', '{"v":2,"id":7}', '{"v":2}', "new"]


def test_check_names_an_unknown_document_in_any_template(folder):
    spec = """
        state: {status: {p: 1}}
        http:
          - when: {request: GET /a, if: state.staus.p == 1}
          - {when: GET /b, reply: {text: "{{ state['b'].p + 1 }}{% if state.c %}{% endif %}"}}
          - {when: GET /c, set: {"status.{{ state.d }}": 1}, reply: {template: page.txt}}
          - {when: GET /d, reply: {json: "{{ [state.get('x'), state.y | default(1), 'state.z', state.status] }}"}}
          - when: {request: GET /e, text: "{{ state.v }}", if: state.w is defined and state.w}
        """
    found = mistakes(load(folder(spec, {"page.txt": "{{ state.e }}"})))
    assert [each.partition("has no ")[2][:-15] for each in found] == ["'staus'", "'b'", "'c'", "'d'", "'e'"]


@pytest.mark.parametrize(
    ("text", "count"), [('{"http": []}', 1), ('{"format": 1.0, "http": []}', 1), ('{"state": "on"}', 0)]
)
def test_check_names_a_definition_that_would_be_served_as_a_body(folder, text, count):
    found = list(mistakes(load(folder(files={"device.json": text}))))
    assert ['it needs "format": 1' in each for each in found] == [True] * count
