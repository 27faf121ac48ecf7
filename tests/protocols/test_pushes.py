"""Event streams, webhooks, and what makes a device push."""

import hmac

import httpx
import pytest
import requests

import fakelan
from support.needs import isolation
from support.wire import exchange, read_until, tcp, udp


def test_an_event_stream(lan):
    device = lan.add({"sse": {"path": "/events", "on_connect": {"reply": {"text": ": hi\n\n", "raw": True}}}})
    with httpx.stream("GET", f"{device.url}/events") as response:
        assert response.headers["content-type"] == "text/event-stream"
        device.push(json={"a": 1}, event="update", id="7")
        device.push(text="two\nevent: lines", close=True)
        assert (
            response.read()
            == b': hi\n\nid: 7\nevent: update\ndata: {"a":1}\n\ndata: two\ndata: event: lines\n\n'
        )


def test_an_event_stream_that_breaks(lan):
    device = lan.add({"sse": {"path": "/events"}})
    device.fault("truncate", protocol="sse")
    with httpx.stream("GET", f"{device.url}/events") as response:
        device.push(text="half of this")
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()
    assert device.journal[-2].faults == ["truncate"]


def test_an_event_stream_for_http_1_0_is_not_chunked(lan):
    device = lan.add({"sse": {"on_connect": {"reply": {"text": "a", "close": True}}}})
    assert exchange(device, b"GET / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\ndata: a\n\n")


CHANGES = """
    state:
      lights: [{id: a, on: false, level: 1}, {id: b, on: false, level: 1}]
      other: 0
    tcp:
      - when: {text: {$regex: "^watch (?P<id>.)"}}
        set: {connection.id: "{{ request.params.id }}"}
    http:
      - when: PUT /lights/{id}
        merge: {"lights[id={{ request.params.id }}]": "{{ request.json }}"}
    on_change:
      of: lights.*
      push: {if: change.key == connection.id, json: "{{ change.delta }}"}
    """


def test_a_change_is_pushed_to_those_who_asked(lan, folder):
    device = lan.add(folder(CHANGES))
    with tcp(device, "tcp") as a, tcp(device, "tcp") as b:
        a.sendall(b"watch a\n")
        b.sendall(b"watch b\n")
        device.state["other"] = 1
        device.state["lights"][1]["on"] = False
        requests.put(f"{device.url}/lights/a", json={"on": True, "level": 1})
        device.state["lights"][1]["level"] = 5
        assert (read_until(a, b"\n"), read_until(b, b"\n")) == (b'{"on":true}\n', b'{"level":5}\n')


def test_a_change_that_feeds_itself_is_stopped(lan):
    device = lan.add({"state": {"n": 0}, "on_change": [{"set": {"n": "{{ state.n + 1 }}"}}] * 3})
    device.state["n"] = 1
    with pytest.raises(fakelan.TrafficError, match="keeps changing its own state"):
        lan.check()


async def test_timers_follow_the_clock_and_stop_offline(lan, clock):
    timers = [
        {"every": 60, "set": {"ticks": "{{ count }}"}},
        {"after": 90, "set": {"at": "{{ now | date }}"}},
    ]
    device = lan.add({"state": {"ticks": 0, "at": None}, "timers": timers})
    await clock.advance(600)
    device.offline()
    await clock.advance(600)
    assert device.state == {"ticks": 10, "at": "2026-01-01T00:01:30Z"}


def test_a_push_to_nobody_is_an_error(lan):
    with pytest.raises(fakelan.UsageError, match="no subscriber to push to; call wait_for_subscriber"):
        lan.add().push(text="hello?")


HOOKS = """
    http:
      - when: POST /subscribe
        subscribe:
          to: "{{ request.json.url }}"
          id: "{{ request.json.name }}"
          connection: {name: "{{ request.json.name }}"}
          push: {json: welcome}
      - when: DELETE /subscribe/{name}
        unsubscribe: "{{ request.params.name }}"
      - when: POST /ring
        push:
          to: webhook
          method: PUT
          headers: {X-Seq: "{{ peer.pushes }}"}
          json: {for: "{{ connection.name }}"}
          sign: {secret: s3, header: X-Hub-Signature-256, prefix: "sha256="}
    """


def test_webhooks_are_signed_and_their_answers_journalled(lan, folder):
    bell, receiver = lan.add(folder(HOOKS)), lan.add()
    receiver.on("/hook").reply(status=202, json={"thanks": True})
    requests.post(f"{bell.url}/subscribe", json={"url": f"{receiver.url}/hook", "name": "ann"})
    requests.post(f"{bell.url}/ring")
    answer = bell.wait_for(protocol="webhook", count=2).answer
    assert (answer.status, answer.json) == (202, {"thanks": True})
    welcome, ring = (entry.request for entry in receiver.journal)
    assert (welcome.method, welcome.json, ring.method, ring.json) == (
        "POST",
        "welcome",
        "PUT",
        {"for": "ann"},
    )
    assert ring.headers["x-seq"] == "1"
    assert ring.headers["X-Hub-Signature-256"] == "sha256=" + hmac.new(b"s3", ring.body, "sha256").hexdigest()
    requests.delete(f"{bell.url}/subscribe/ann")
    with pytest.raises(fakelan.UsageError, match="no webhook subscriber"):
        bell.push("webhook", text="anyone?")


def test_a_webhook_from_the_test_follows_no_redirect(lan):
    bell, receiver = lan.add(), lan.add()
    receiver.on("POST /hook").reply(status=307, headers={"Location": "/elsewhere"})
    bell.push(f"{receiver.url}/hook", json={}, sign={"secret": "k", "encoding": "base64"})
    assert bell.wait_for(protocol="webhook").answer.status == 307
    assert [len(entry.request.headers["X-Signature"]) for entry in receiver.journal] == [44]


@pytest.mark.parametrize(
    "address",
    [
        "udp://192.0.2.1:38900",
        "http://192.0.2.1/hook",
        "http://127.0.0.1@192.0.2.1/",
        "http://127.0.0.1.invalid/",
        "udp://[::ffff:192.0.2.1]:9",
        "udp://0.0.0.0:9",
        "udp://127.0.0.1:99999",
        "file:///etc/hostname",
    ],
)
def test_a_device_never_sends_off_loopback(lan, address):
    isolation()
    device = lan.add({"udp": [{"subscribe": {"to": "{{ request.text }}", "push": {"text": "hi"}}}]})
    with udp(device) as sock:
        sock.send(address.encode())
        assert device.journal[0].note.startswith("not sent: ")
    with pytest.raises(fakelan.UsageError):
        device.push(address, text="hi")
    assert not any(entry.replies for entry in device.journal)


def test_an_allowed_network_may_be_sent_to():
    isolation()
    with fakelan.Lan(allow=["192.0.2.0/24"]) as lan:
        assert lan.add().push("udp://192.0.2.1:9", text="hi") == 1
