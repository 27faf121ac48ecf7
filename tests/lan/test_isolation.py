"""Nothing that a test can change is shared between requests, journals or LANs, and journals keep their limit."""

import gc
import json
import tracemalloc

import pytest
import requests

import fakelan
from fakelan import Reply
from fakelan.protocol import Message
from support.wire import udp


def test_what_is_read_from_an_entry_is_the_readers_own(lan):
    device = lan.add({"http": [{"when": {"json": {"a": 1}}, "reply": {"json": "{{ request.query.q }}"}}]})
    for _ in range(2):
        assert requests.post(f"{device.url}/?q=x", json={"a": 1}).json() == "x"
        request = device.journal[-1].request
        assert (request.query, request.json, request.headers["host"]) == (
            {"q": "x"},
            {"a": 1},
            device.address,
        )
        for part in (request.query, request.json, request.headers):
            part.clear()


def test_a_reply_in_one_lans_journal_is_not_anothers():
    for _ in range(2):
        with fakelan.Lan() as lan:
            light = lan.add("elgato")
            sent = requests.get(f"{light.url}/elgato/lights").json()
            assert light.journal[-1].reply.json == sent
            light.journal[-1].reply.json.clear()


def test_entries_and_their_messages_refuse_changes(lan):
    device = lan.add({"http": [{"when": "GET /{id}", "reply": {"text": "a"}}, {"reply": {"text": "b"}}]})
    for path in ("/1", "/", "/"):
        requests.get(device.url + path)
    first, _, last = device.journal
    changes = [
        lambda: setattr(last, "replies", []),
        lambda: setattr(last.request, "body", b"x"),
        lambda: setattr(last.reply, "status", 500),
        lambda: delattr(last.reply, "body"),
        lambda: last.replies.clear(),
        lambda: first.request.params.clear(),
        lambda: last.request.params.update(a=1),
    ]
    for change in changes:
        with pytest.raises((AttributeError, TypeError)):
            change()
    assert requests.get(device.url).text == "b"


def test_a_message_keeps_no_list_that_it_was_given():
    values = [1, [2]]
    message = Message(values=values)
    values[1].append(3)
    message.fields["values"].append(4)
    with pytest.raises(TypeError):
        message.values[1].append(5)
    assert message.values == [1, [2]]


def test_a_handler_may_change_its_request_and_its_list_of_replies(lan):
    device, replies = lan.add({"state": {"seen": None}, "udp": []}), [Reply(text="one")]
    device.overlay(udp=[{"set": {"seen": "{{ request.json }}"}, "reply": {"text": "second"}}])

    def meddle(request):
        request.json["a"] = 2
        return replies if request.json["stop"] else None

    device.on(json={"a": 1}).call(meddle)
    with udp(device) as sock:
        for stop in (False, True):
            sock.send(json.dumps({"a": 1, "stop": stop}).encode())
    assert device.state["seen"] == {"a": 1, "stop": False}
    replies.clear()
    assert device.journal[-1].reply.text == "one"


@pytest.mark.parametrize("wanted", [1, 2], ids=["matched", "unmatched"])
def test_what_was_parsed_does_not_stay_in_the_journal(lan, wanted):
    device = lan.add({"http": [{"when": {"json": {"kind": wanted}}}]})
    body = json.dumps({"kind": 1, "rows": [{} for _ in range(5000)]}).encode()
    lan.expect_unmatched(json={"kind": 1})
    with requests.Session() as session:
        session.post(device.url, body)
        tracemalloc.start()
        try:
            for _ in range(20):
                session.post(device.url, body)
            assert len(device.journal.find(json={"kind": 1})) == 21
            assert all(entry.request.json and str(entry.problem) for entry in device.journal)
            gc.collect()
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 2 * 20 * len(body)  # parsed, each would take 18 times its size


def test_devices_from_one_mapping_share_nothing_and_follow_its_changes(lan):
    reply = {"json": {"level": "{{ state.level }}"}}
    mapping = {"state": {"level": 1}, "http": [{"when": "GET /", "times": 1, "reply": reply}]}
    for level in (1, 1, True, 1.0, 2):
        mapping["state"]["level"] = level
        device = lan.add(mapping)
        assert repr(device.state["level"]) == repr(level)
        assert requests.get(device.url).json() == {"level": level}
        device.state["level"] = 9
