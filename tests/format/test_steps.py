"""What the steps of a rule can do with lists."""

import pytest
import requests

import fakelan


def test_a_template_can_slice(lan):
    device = lan.add({"state": {"ids": [1, 2, 3]}, "http": [{"reply": {"json": "{{ state.ids[1:] }}"}}]})
    assert requests.get(device.url).json() == [2, 3]


@pytest.mark.parametrize(("names", "lamps"), [(["a", "b"], {"a": True, "b": True}), ([], {})])
def test_each_repeats_only_the_writes_that_read_item(lan, names, lamps):
    rule = {"each": "{{ request.json }}", "set": {"lamps.{{ item }}": True, "uses": "{{ state.uses + 1 }}"}}
    device = lan.add({"state": {"lamps": {}, "uses": 0}, "http": [rule]})
    requests.post(device.url, json=names)
    assert device.state == {"lamps": lamps, "uses": 1}


def test_each_is_refused_without_a_write_or_a_list(lan):
    with pytest.raises(fakelan.FixtureError, match="goes with a set, merge or delete that reads item"):
        lan.add({"http": [{"each": [1]}]})
    device = lan.add({"state": {"n": 0}, "http": [{"each": "{{ count }}", "set": {"n": "{{ item }}"}}]})
    requests.get(device.url)
    with pytest.raises(fakelan.TrafficError, match="each takes a list, not 1"):
        lan.check()


def test_text_replies_that_are_nearly_alike_each_keep_their_own_parts(lan):
    replies = [
        {"text": "a", "headers": {"X": 1}},
        {"text": "b", "headers": {"X": 1}},
        {"text": "c", "headers": {"X": True}},
        {"text": "d", "headers": {"X": 1}, "status": 201},
        {"text": "e", "headers": {"X": 1}, "replace": {"e": "f"}},
        {"text": "g", "headers": {"X": "{{ count }}"}},
        {"text": "h", "headers": {"X": "{{ count }}"}},
    ]
    device = lan.add({"http": [{"when": f"GET /{n}", "reply": each} for n, each in enumerate(replies)]})
    got = [requests.get(f"{device.url}/{n}") for n in (0, 1, 2, 3, 4, 5, 6, 6)]
    assert "".join(each.text for each in got) == "abcdfghh"
    assert [each.headers["X"] for each in got] == ["1", "1", "true", "1", "1", "1", "1", "2"]
    assert [each.status_code for each in got[2:5]] == [200, 201, 200]
