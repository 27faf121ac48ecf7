"""`Device.trouble`, the line that a report gives to paste."""

import httpx
import pytest

import fakelan

DOCUMENT = {"name": "Desk", "a.b": 1, "lights": [{"on": True}]}
LAMP = {"http": [{"when": "GET /info", "reply": {"json": DOCUMENT}}]}


@pytest.fixture(scope="module")
def get():
    with httpx.Client() as client:
        yield lambda device: client.get(f"{device.url}/info?time=1")


@pytest.mark.parametrize(
    ("count", "statuses"), [("", [503, 200, 200]), (" #2", [200, 503, 200]), (" #2+", [200, 503, 503])]
)
def test_a_trouble_comes_at_its_exchange(lan, get, count, statuses):
    lamp = lan.add(LAMP)
    lamp.trouble(f"GET /info{count}: 503")
    assert [get(lamp).status_code for _ in statuses] == statuses
    assert [list(entry.faults) for entry in lamp.journal] == [["503"] * (each == 503) for each in statuses]


@pytest.mark.parametrize(
    ("trouble", "document"),
    [
        ("missing name", {"a.b": 1, "lights": [{"on": True}]}),
        ("null a.b", DOCUMENT | {"a.b": None}),
        ("retyped lights.0.on", DOCUMENT | {"lights": [{"on": "true"}]}),
        ("retyped $", []),
    ],
)
def test_a_field_is_spoilt_once(lan, get, trouble, document):
    lamp = lan.add(LAMP)
    lamp.trouble(f"GET /info: {trouble}")
    assert [get(lamp).json(), get(lamp).json()] == [document, DOCUMENT]


def test_a_reboot_takes_time_and_loses_the_state(lan, clock, get):
    lamp = lan.add(LAMP | {"state": {"on": False}})
    lamp.state["on"] = True
    lamp.trouble("GET /info: reboot")
    with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
        get(lamp)
    with pytest.raises(httpx.ConnectError):
        get(lamp)
    clock.advance(10)
    assert (get(lamp).status_code, lamp.state["on"]) == (200, False)


def test_a_trouble_that_never_comes_fails_the_test(lan, get):
    lamp = lan.add(LAMP)
    lamp.trouble("GET /info: htlm")
    get(lamp)
    with pytest.raises(fakelan.TrafficError, match=r"the trouble 'GET /info: htlm' at .* never came about"):
        lan.check()
    with pytest.raises(fakelan.UsageError, match='a case is named like "GET /status: 503"'):
        lamp.trouble("html")


def test_a_stall_comes_after_the_headers_and_half_of_the_body(lan, clock):
    lamp = lan.add({"http": [{"reply": {"text": "abcdefgh"}}]})
    lamp.trouble("GET /: stall")
    with httpx.stream("GET", lamp.url) as reply:
        parts = reply.iter_raw()
        assert (reply.status_code, next(parts)) == (200, b"abcd")
        with pytest.raises(httpx.ReadTimeout):
            next(parts)
