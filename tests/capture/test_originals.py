"""A request that holds the original of a replaced value, or a fresh nonce, still gets its own reply."""

import pytest
import requests
from websockets.sync.client import connect

from support.captures import contents, entry, har, imported, websocket

MACS = ["a4:cf:12:9b:3e:71", "a4:cf:12:9b:4e:71", "a4:cf:12:9b:4e:02"]
STAND_INS = [f"02:fa:ce:00:00:0{number}" for number in (1, 2, 3)]
FORM = [("Content-Type", "application/x-www-form-urlencoded")]
PLACES = {
    "path": lambda mac: (f"/client/{mac}/stats", None, ()),
    "query": lambda mac: (f"/client?mac={mac}&all=1", None, ()),
    "json": lambda mac: ("/block", f'{{"macs": ["{mac}"], "for": 5}}', ()),
    "json key": lambda mac: ("/block", f'{{"{mac}": true}}', ()),
    "form": lambda mac: ("/block", f"mac={mac.replace(':', '%3A')}&for=5", FORM),
    "xml": lambda mac: ("/block", f"<block><mac>{mac}</mac></block>", ()),
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_originals_and_stand_ins_get_their_own_replies(lan, tmp_path, place):
    def ask(mac):
        target, body, headers = place(mac)
        return requests.post(url + target, data=body, headers=dict(headers))

    entries = [
        entry(target, f"reply {number}", method="POST", sent=body, request_headers=headers)
        for number, (target, body, headers) in enumerate(map(place, MACS))
    ]
    folder = imported(har(tmp_path, *entries))
    assert b"9b" not in b"".join(contents(folder).values())
    url = lan.add(folder).url
    for macs in (MACS, STAND_INS):
        assert [ask(mac).text for mac in reversed(macs)] == ["reply 2", "reply 1", "reply 0"]
    lan.expect_unmatched()
    assert not ask("all").ok


def test_a_serial_number_sent_as_a_number(lan, tmp_path):
    capture = har(tmp_path, entry("/read", "ok", method="POST", sent={"sn": 83920174, "what": "power"}))
    url = lan.add(imported(capture)).url + "/read"
    assert requests.post(url, json={"sn": 83920174, "what": "power"}).text == "ok"
    lan.expect_unmatched()
    assert not requests.post(url, json={"sn": 83920174, "what": "power", "reset": True}).ok


@pytest.mark.parametrize("name", ["challenge", "client_nonce", "r1"])
def test_a_fresh_nonce_matches(lan, tmp_path, name):
    nonces = ["7c41e9a05db3f8621ac95e07b48d3f26", "e05b7d1f93a6c2480fb1d97e6a35c824"]
    logins = [entry("/login", "in", method="POST", sent={name: nonce}) for nonce in nonces]
    url = lan.add(imported(har(tmp_path, *logins))).url
    assert requests.post(f"{url}/login", json={name: "19fd03b6a87c5e42d0b9f1736ce8a549"}).text == "in"


def test_a_fresh_nonce_and_time_match_in_xml(lan, tmp_path):
    body = "<a><s:Nonce>{}</s:Nonce><s:Created>2026-01-01T10:00:{}Z</s:Created><get/></a>"
    capture = har(
        tmp_path, entry("/a", "in", method="POST", sent=body.format("LKqI6G/AikKCQrN0zqZFlg==", 10))
    )
    url = lan.add(imported(capture)).url
    assert requests.post(f"{url}/a", data=body.format("p3Xr0Bv7TqM2dWk9sLc4Ng==", 55)).text == "in"


def test_an_endpoint_takes_the_original(lan, tmp_path):
    stream = websocket(f"/ws/{MACS[0]}?sn=CN41K1A07312", (1, "receive", "hello"), (3, "receive", "pushed"))
    url = lan.add(imported(har(tmp_path, stream, entry("/on", "ok", method="POST", at=2.9)))).url
    with connect(f"{url.replace('http', 'ws')}/ws/{MACS[0]}?sn=CN41K1A07312", proxy=None) as ws:
        assert ws.recv(5) == "hello"
        requests.post(f"{url}/on")
        assert ws.recv(5) == "pushed"


def test_no_character_of_a_credential_tells_rules_apart(tmp_path):
    entries = [entry(f"/a?with=id-Tulip-Moon-4{end}", {"password": f"Tulip-Moon-4{end}"}) for end in "XY"]
    assert b"(?i:" not in contents(imported(har(tmp_path, *entries)))["device.yaml"]
