import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import requests
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from support.control import server


def subscribe(served):
    return connect(f"ws{served.url.removeprefix('http')}/ws")


def test_a_device_is_added_listed_and_removed(api):
    assert {"plug", "wled"} <= set(api.get("/sources").json())
    added = api.post(
        "/devices", json={"source": "plug", "name": "hall plug", "state": {"status": {"power": 9}}}
    )
    assert added.status_code == 201
    assert requests.get(f"{added.json()['url']}/status").json()["power"] == 9
    assert [device["name"] for device in api.get("/devices").json()] == ["plug", "hall plug"]
    assert api.get("/devices/hall plug").json()["entries"] == 1
    assert api.delete("/devices/hall plug").status_code == 204
    with pytest.raises(requests.ConnectionError):
        requests.get(added.json()["url"])
    gone = api.get("/devices/hall plug")
    assert (gone.status_code, gone.json()) == (404, {"error": "no device 'hall plug'; there are plug"})


def test_the_devices_that_were_asked_for_are_listed_before_their_broker():
    with server("tasmota", "wled") as served:
        for devices in (served.ready["devices"], served.api.get("/devices").json()):
            assert [device["name"] for device in devices] == ["tasmota", "wled", "mqtt-broker"]


def test_a_bundled_device_is_added_with_tls(api):
    device = api.post("/devices", json={"source": "wled", "tls": True}).json()
    trust = ssl.create_default_context(cafile=device["ca_file"])
    assert "state" in httpx.get(f"{device['url']}/json", verify=trust).json()


def test_state_is_merged_and_replaced_and_subscribers_hear(served, api):
    with subscribe(served) as ws:
        assert api.patch("/devices/plug/state", json={"status": {"on": True}}).json()["status"]["power"] == 5
        assert json.loads(ws.recv(10))["on"] is True
        api.put("/devices/plug/state", json={"status": {"new": None}})
        assert json.loads(ws.recv(10)) == {"new": None}
    assert api.get("/devices/plug/state").json() == {"status": {"new": None}}


def test_a_rule_lies_over_the_fixture_until_a_reset(served, api):
    rule = {"when": "GET /status", "reply": {"status": 503, "text": "{{ state.status.power }} W"}, "times": 2}
    assert api.post("/devices/plug/rules", json=rule).status_code == 204
    reply = requests.get(f"{served.url}/status")
    assert (reply.status_code, reply.text) == (503, "5 W")
    api.post("/devices/plug/reset")
    assert api.get("/devices/plug/journal").json() == {"entries": [], "dropped": 0}
    assert requests.get(f"{served.url}/status").status_code == 200


def test_rules_for_other_protocols(served, api):
    for protocol in ("udp", "websocket"):
        rule = {"when": {"protocol": protocol, "text": "hi"}, "reply": {"text": protocol}}
        api.post("/devices/plug/rules", json=rule).raise_for_status()
    with subscribe(served) as ws, socket.socket(type=socket.SOCK_DGRAM) as sock:
        ws.send("hi")
        sock.settimeout(10)
        sock.sendto(b"hi", ("127.0.0.1", served.ready["devices"][0]["ports"]["udp"]))
        assert (ws.recv(10), sock.recv(100)) == ("websocket", b"udp")


def test_an_empty_device_takes_an_overlay(api):
    device = api.post("/devices", json={"name": "blank"}).json()
    sections = {"state": {"n": 1}, "http": [{"when": "GET /n", "reply": {"json": "{{ state.n }}"}}]}
    api.post("/devices/blank/overlay", json=sections).raise_for_status()
    assert requests.get(f"{device['url']}/n").json() == 1


def test_a_fault_strikes_and_is_counted(served, api):
    assert api.post("/devices/plug/faults", json={"kind": "reset", "times": 1}).status_code == 201
    assert api.get("/devices/plug").json()["faults"] == ["reset"]
    with pytest.raises(requests.ConnectionError):
        requests.get(f"{served.url}/status")
    assert requests.get(f"{served.url}/status").ok
    [fault] = api.get("/devices/plug/faults").json()
    assert (fault["hits"], fault["spent"]) == (1, True)
    api.delete("/devices/plug/faults")
    assert api.get("/devices/plug/faults").json() == []


def test_releasing_one_fault_sends_what_it_held(served, api):
    api.post("/devices/plug/faults", json={"kind": "no_pong"})
    held = api.post("/devices/plug/faults", json={"kind": "hold", "when": "GET /status"}).json()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(requests.get, f"{served.url}/status", timeout=10)
        assert api.post("/devices/plug/journal/wait", json={"when": "GET /status"}).json()["faults"] == [
            "hold"
        ]
        assert not reply.done()
        assert api.delete(f"/devices/plug/faults/{held['id']}").status_code == 204
        assert reply.result().ok
    assert api.get("/devices/plug").json()["faults"] == ["no_pong"]
    assert api.delete(f"/devices/plug/faults/{held['id']}").status_code == 404


def test_push_and_disconnect(served, api):
    with subscribe(served) as ws:
        assert api.post("/devices/plug/subscribers/wait").json() == {"count": 1}
        assert api.post("/devices/plug/push", json={"text": "{{ 1 }}"}).json() == {"count": 1}
        api.post("/devices/plug/push", json={"bytes": "00ff"})
        assert [ws.recv(10), ws.recv(10)] == ["{{ 1 }}", b"\0\xff"]
        api.post("/devices/plug/disconnect")
        with pytest.raises(ConnectionClosedError):
            ws.recv(10)


def test_offline_keeps_the_state_and_a_reboot_does_not(served, api):
    api.patch("/devices/plug/state", json={"status": {"power": 7}})
    api.post("/devices/plug/offline")
    assert api.get("/devices/plug").json()["online"] is False
    with pytest.raises(requests.ConnectionError):
        requests.get(f"{served.url}/status")
    api.post("/devices/plug/online")
    assert requests.get(f"{served.url}/status").json()["power"] == 7
    api.post("/devices/plug/reboot")
    assert requests.get(f"{served.url}/status").json()["power"] == 5


@pytest.mark.parametrize(
    ("line", "body", "error"),
    [
        ("POST faults", '{"kind": "rest"}', "request body: unknown fault 'rest'"),
        (
            "POST faults",
            '{"kind": "reset", "time": 1}',
            "request body: time: unknown key; did you mean 'times'?",
        ),
        ("POST faults", '{"kind": ', "request body:1: "),
        ("POST rules", '{"when": {"path": {"$regex": "("}}}', "when.path"),
        ("POST rules", '{"when": {"protocol": "mdns"}}', "no mdns message is answered by rules"),
        ("POST push", '{"text": "hi"}', "plug has no subscriber"),
        ("POST push", '{"bytes": "xyz"}', "hex"),
        ("PATCH state", '{"power": 1}', "plug's state has status, and no 'power'"),
        ("PUT state", "[]", "expected a mapping, got a list"),
        ("PUT state", '{"a":' * 5000 + "1" + "}" * 5000, "nested more than 100 levels"),
        ("GET journal?limit=many", None, "query: Expected `int`"),
        ("GET journal?path=/", None, "unknown field `path`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_request_is_explained_and_changes_nothing(served, api, line, body, error):
    method, path = line.split()
    reply = api.request(method, f"/devices/plug/{path}", content=body)
    assert reply.status_code == 400
    assert error in reply.json()["error"]
    assert requests.get(f"{served.url}/status").json()["power"] == 5
