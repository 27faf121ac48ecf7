"""The keys that keep a device file short: documents, shared headers, strict and readings."""

import pytest
import requests

from fakelan import FixtureError


def test_a_document_is_read_and_merged_at_one_path(lan):
    state = {"all": {"lamps": [{"id": 1, "on": False, "name": "a"}]}}
    lamp = lan.add({"state": state, "http": {"documents": {"/lamp": "all.lamps[id=1]"}}})
    for method, on in (("PUT", True), ("PATCH", False), ("POST", True)):
        assert requests.request(method, f"{lamp.url}/lamp", json={"on": on}).json()["on"] is on
    assert requests.get(f"{lamp.url}/lamp?_=1").json() == {"id": 1, "on": True, "name": "a"}


@pytest.mark.parametrize(
    ("method", "query", "body"),
    [
        ("PUT", "", {"name": "x"}),
        ("PUT", "", {"on": 1}),
        ("PUT", "", {}),
        ("POST", "", {"on": True}),
        ("GET", "?on=1", None),
    ],
)
def test_a_document_with_keys_takes_nothing_else(lan, method, query, body):
    line = {"state": "lamp", "write": "PUT", "keys": {"on": "boolean"}, "reply": {"status": 204}, "indent": 0}
    lamp = lan.add({"state": {"lamp": {"on": False}}, "http": {"documents": {"/": line}}})
    lan.expect_unmatched()
    assert requests.request(method, f"{lamp.url}/{query}", json=body).status_code == 404
    assert requests.put(lamp.url, json={"on": True}).status_code == 204
    assert requests.get(lamp.url).text == '{"on": true}'


def test_shared_headers_are_in_every_reply_that_does_not_list_its_own(lan, folder):
    definition = """
        http:
          headers: {Server: lamp, X-Mode: a}
          rules:
            - when: GET /empty
            - {when: GET /own, sequence: [{reply: {headers: {X-New: "1", x-mode: b}}}]}
            - {when: GET /alone, reply: {headers: [{X-New: "1"}]}}
    """
    lamp = lan.add(folder(definition, {"file.txt": "x"}))

    def headers(path):
        return [pair for pair in requests.get(lamp.url + path).headers.items() if pair[0][0] != "C"]

    assert headers("/empty") == headers("/file") == [("Server", "lamp"), ("X-Mode", "a")]
    assert headers("/own") == [("Server", "lamp"), ("x-mode", "b"), ("X-New", "1")]
    assert headers("/alone") == [("X-New", "1")]


@pytest.mark.parametrize(
    ("query", "params", "status"),
    [
        ("n=-3", {"id": 0, "color": {"r": 1}}, 200),
        ("n=3", {"id": 0}, 200),
        ("n=3.5", {"id": 0}, 404),
        ("n=3&m=1", {"id": 0}, 404),
        ("n=3", {"id": 0, "color": {"g": 1}}, 404),
        ("n=3", {"id": 0, "color": {"r": True}}, 404),
        ("n=3", {"id": 0, "color": 5}, 404),
    ],
)
def test_a_strict_part_has_only_the_keys_and_types_that_are_named(lan, query, params, status):
    pattern = {"params": {"id": 0, "color": {"r": {"$optional": "number"}}}}
    when = {"query": {"n": {"$present": "integer"}}, "json": pattern, "strict": ["query", "json.params"]}
    lamp = lan.add({"http": [{"when": when}]})
    lan.expect_unmatched()
    assert requests.post(f"{lamp.url}/?{query}", json={"id": 7, "params": params}).status_code == status


def test_without_strict_a_key_named_optional_is_the_messages_own(lan):
    lamp = lan.add({"http": [{"when": {"json": {"a": {"$optional": "number"}}}}]})
    assert requests.post(lamp.url, json={"a": {"$optional": "number"}}).ok


def test_readings_move_in_order_and_set_off_no_change(lan):
    rule = {
        "readings": {"meter.w": [5, {"$present": False}, 7], "label": ["a", "{{ b }}"]},
        "reply": {"json": ["{{ state.meter }}", "{{ label }}"]},
    }
    watch = {"of": "meter", "set": {"changes": "{{ state.changes + 1 }}"}}
    meter = lan.add({"state": {"meter": {"w": 0}, "changes": 0}, "http": [rule], "on_change": watch})
    answers = [requests.get(meter.url).json() for _ in range(3)]
    assert answers == [[{"w": 5}, "a"], [{}, "{{ b }}"], [{"w": 7}, "{{ b }}"]]
    meter.state["meter"]["w"] = 100
    assert (requests.get(meter.url).json()[0], meter.state["changes"]) == ({"w": 100}, 1)


@pytest.mark.parametrize(
    ("section", "error"),
    [
        ({"documents": {"/": "lamb"}}, "documents./: the state has no 'lamb'"),
        ({"documents": {"/": {"state": "lamp", "keys": {"on": "bool"}}}}, "a type"),
        ({"rules": [{"when": {"strict": "json"}}]}, "'json' is not a mapping or a list in this `when`"),
        ({"rules": [{"readings": {"lamb.on": [1]}}]}, "the state has no 'lamb'"),
        ({"headers": {"a b": 1}}, "http.headers: 'a b' is not a header name"),
    ],
)
def test_mistakes_are_found_on_loading(lan, section, error):
    with pytest.raises(FixtureError, match=error):
        lan.add({"state": {"lamp": {}}, "http": section})
