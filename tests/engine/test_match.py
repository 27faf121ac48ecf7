import re

import pytest
import requests

import fakelan

SOAP = '<s:Envelope xmlns:s="urn:s"><s:Body><Set><Volume>7</Volume></Set></s:Body></s:Envelope>'


@pytest.mark.parametrize(
    ("when", "matching", "other"),
    [
        ("POST /s?a=1&b=&id=2&id=3", {"url": "/s?id=2&id=3&b=&a=1"}, {"url": "/s?id=2&b=&a=1"}),
        ("POST /s?a=1", {"url": "/s?a=%31"}, {"url": "/s?a=1&b=2"}),
        ("POST /s?", {"url": "/s"}, {"url": "/s?a"}),
        ("/s", {"url": "/s?any=query"}, {"url": "/s/"}),
        ("POST /é x", {"url": "/%C3%A9%20x"}, {"url": "/e"}),
        ("POST /a/{id}", {"url": "/a/1%2F2"}, {"url": "/a/1/2"}),
        ("POST /a/{*rest}", {"url": "/a/1/2"}, {"url": "/b/1"}),
        ({"query": {"n": 1, "on": True}}, {"url": "/?on=true&n=1&x"}, {"url": "/?n=1"}),
        ({"headers": {"X-Key": "k"}}, {"headers": {"x-KEY": "k"}}, {"headers": {"X-Key": "K"}}),
        ({"headers": {"X-Key": {"$present": False}}}, {}, {"headers": {"X-Key": ""}}),
        ({"json": {"a": {"b": 1}}}, {"json": {"a": {"b": 1.0, "c": 2}}}, {"json": {"a": {"b": True}}}),
        ({"json": {"a": [{"b": 1}]}}, {"json": {"a": [{"b": 1, "c": 2}]}}, {"json": {"a": [{"b": 1}, 2]}}),
        ({"json": {"a": None}}, {"json": {"a": None}}, {"json": {}}),
        ({"json": {}}, {"json": {"a": 1}}, {"data": "not json"}),
        ({"json": {"$exact": {"a": 1}}}, {"json": {"a": 1}}, {"json": {"a": 1, "b": 2}}),
        ({"json": {"id": {"$regex": r"^\d+$"}}}, {"json": {"id": 12}}, {"json": {"id": "x"}}),
        ({"form": {"user": "a b"}}, {"data": {"user": "a b", "x": 1}}, {"data": {"user": "c"}}),
        ({"xml": {"Volume": 7}}, {"data": SOAP}, {"data": "<broken"}),
        ({"text": "{{ 1 }}"}, {"data": "{{ 1 }}"}, {"data": "1"}),
        ({"if": "request.json.level > 5"}, {"json": {"level": 6}}, {"json": {"level": 5}}),
        ({"if": "not request.json.a.b"}, {"json": {}}, {"json": {"a": {"b": 1}}}),
        ({"if": "request.json.on"}, {"json": {"on": True}}, {"json": {}}),
    ],
)
def test_what_matches_and_what_does_not(lan, when, matching, other):
    device = lan.add({"http": [{"when": when}]})

    def status(url="/", **options):
        return requests.post(device.url + url, **options).status_code

    assert (status(**matching), status(**other)) == (200, 404)
    with pytest.raises(fakelan.TrafficError, match=r"closest: .*\n.*: expected .*, got "):
        lan.check()


@pytest.mark.parametrize("order", [1, -1])
def test_the_rule_with_more_query_is_reached_in_either_order(lan, order):
    queries = ["first=a&last=b", "first=a"]
    device = lan.add(
        {"http": [{"when": f"GET /?{query}", "reply": {"text": query}} for query in queries[::order]]}
    )
    assert [requests.get(f"{device.url}/?{query}").text for query in queries] == queries


def test_python_takes_patterns_and_bytes(lan):
    device = lan.add()
    device.on(path=re.compile(r"/(?P<n>\d+)$"), bytes=b"\xff").call(lambda r: fakelan.Reply(json=r.params))
    assert requests.post(f"{device.url}/a/12", b"\xff").json() == {"n": "12"}


def test_the_closest_rule_is_the_one_that_a_person_would_pick(lan, folder):
    spec = """
        http:
          - when: GET /json/info
          - when: POST /json/state
          - when: GET /json/state
          - when: GET /presets
        udp:
          - when: {text: "GET /json/stat"}
        """
    requests.get(lan.add(folder(spec)).url + "/json/stat")
    with pytest.raises(fakelan.TrafficError) as error:
        lan.check()
    title, closest, difference, _ = str(error.value).splitlines()
    assert title == "lamp: no rule for GET /json/stat"
    assert closest.endswith("lamp/device.yaml:4")
    assert difference == "  path: expected /json/state, got /json/stat"


def test_the_right_method_and_path_come_closest(lan):
    device = lan.add(
        {"http": [{"when": "GET /relay"}, {"when": {"request": "POST /relay", "json": {"on": True}}}]}
    )
    requests.post(f"{device.url}/relay", json={"on": 1})
    with pytest.raises(fakelan.TrafficError, match=r"json\.on: expected true, got 1"):
        lan.check()


@pytest.mark.parametrize("when", [{"text": b"ping"}, {"json": {"a": len}}, {"method": ["GET", "PUT"]}])
def test_a_search_that_could_never_match_is_refused(lan, when):
    with pytest.raises(fakelan.FakelanError, match=r"not JSON data|takes one value"):
        lan.add().journal.find(**when)
