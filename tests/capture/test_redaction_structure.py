"""Redaction goes by structure and randomness. All values are made up, in shapes that real dumps have."""

import base64
import json
import random
import string
import sys
from xml.etree import ElementTree

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from fakelan._recording.redaction import Fields, Redactor, likely_secrets
from fakelan._recording.redaction.names import vocabulary
from support.captures import entry, har, imported

HEX = "7c41e9a05db3f8621ac95e07b48d3f26"


def redacted(data, name="", **fields):
    redactor = Redactor(Fields(**fields))
    if not isinstance(data, str):
        redactor.learn(data)
        return redactor.rewrite(data)
    redactor.learn(data.encode(), name)
    return redactor.rewrite(data.encode(), name).decode()


CASES = {
    # Ids keep what names their type.
    "<UDN>uuid:Maker-1_0-231650S0000A1B:sensor:switch</UDN>": "<UDN>uuid:Maker-1_0-000000X0000X01:sensor:switch</UDN>",
    "<UDN>uuid:RINCON_5CAAFD71C3E201400_MR</UDN>": "<UDN>uuid:RINCON_FACE0000000000001_MR</UDN>",
    '{"uniqueid": "00:17:88:01:0b:a1:b2:c3-02-0406"}': '{"uniqueid": "02:fa:ce:00:00:00:00:01-02-0406"}',
    f'{{"device_id": "{HEX}", "child": {{"device_id": "{HEX}01"}}}}': (
        f'{{"device_id": "face{1:028}", "child": {{"device_id": "face{1:028}01"}}}}'
    ),
    "<serialNumber>SERIALNUMBER</serialNumber>": "<serialNumber>XXXXXXXXXX01</serialNumber>",
    # Stand-ins keep what clients decode.
    '{"ssid": "TXkgSG9tZQ=="}': '{"ssid": "bmV0d29yay0x"}',
    '{"setup_code": "482-19-337", "setup_payload": "MT:6FCJ142C00KA0648G00"}': (
        '{"setup_code": "100-00-001", "setup_payload": "MT:redacted-2"}'
    ),
    '{"latitude_i": -337215, "la": 481372, "lo": 115756}': '{"latitude_i": 1000001, "la": 100002, "lo": 100003}',
    '{"location": [13.40495, 52.52001], "position": 12.345678}': (
        '{"location": [1.00001, 2.00001], "position": 12.345678}'
    ),
    '{"mac": 181149735542385}': '{"mac": 100000000000001}',
    f'{{"network_key": {list(range(40, 56))}}}': f'{{"network_key": {[0] * 15 + [1]}}}',
    # Randomness.
    f'{{"owner": "{HEX}"}}': f'{{"owner": "face{1:028}"}}',
    f'{{"local_url": "http://10.0.0.2/{HEX}"}}': f'{{"local_url": "http://10.0.0.2/face{1:028}"}}',
    '{"wifi": {"key": "tulip"}, "key": "tulips"}': '{"wifi": {"key": "redacted-1"}, "key": "tulips"}',
    '{"rtspAlias": "qT7vLm2XcR9bWz4K", "stream": "Hd3kPz8QwN5xJv1B"}': (
        '{"rtspAlias": "redacted00000001", "stream": "redacted00000002"}'
    ),
    '{"auth": {"realm": "shellypro4pm-f008d1d8b8b8"}}': '{"auth": {"realm": "shellypro4pm-02face000001"}}',
    # Structure.
    "at start();\npassword=tulip42\n": "at start();\npassword=redacted-1\n",
    "done=f();&password=x": "done=f();&password=redacted-1",
    '<select name="ssid"><option value="">Pick</option><option value="Home">Home</option></select>': (
        '<select name="ssid"><option value="">Pick</option><option value="network-1">network-1</option></select>'
    ),
    'var ssid="My Home",pass="correct horse";': 'var ssid="network-1",pass="redacted-2";',
    "WIFI:T:WPA;S:Home;P:tulip;;": "WIFI:T:WPA;S:network-1;P:redacted-2;;",
    '[["ssid", "rssi"], ["Home", -40]]': '[["ssid", "rssi"], ["network-1", -40]]',
    '[["port", 80], ["password", "x"]]': '[["port", 80], ["password", "redacted-1"]]',
    '{"value": "x", "name": "psk"}': '{"value": "redacted-1", "name": "psk"}',
    '42["login",{"password":"x"}]': '42["login",{"password":"redacted-1"}]',
    '{"a": 1, "password": "cut sho': '{"a": 1, "password": "redacted-1',
    "SET,PASSWORD,x9,1": "SET,PASSWORD,redacted-1,1",
    "SSID       Signal  Mode\nMy Home    -40     n\n": "SSID       Signal  Mode\nnetwork-1    -40     n\n",
    "<table><tr><th>SSID<th>Signal<tr><td><b>Home</b><td>-40</table>": (
        "<table><tr><th>SSID<th>Signal<tr><td><b>network-1</b><td>-40</table>"
    ),
    "<key>Password</key><string>x</string>": "<key>Password</key><string>redacted-1</string>",
    "[wifi]\npsk = two words\n": "[wifi]\npsk = redacted-1\n",
    "the password is Tulip42.": "the password is redacted-1.",
    '--b\r\nContent-Disposition: form-data; name="pin"\r\n\r\n4821\r\n--b--\r\n': (
        '--b\r\nContent-Disposition: form-data; name="pin"\r\n\r\n1001\r\n--b--\r\n'
    ),
    '<script>var ssid="Home";document.getElementById("pwd").value="x9";f(ssid)</script>': (
        '<script>var ssid="network-1";document.getElementById("pwd").value="redacted-2";f(ssid)</script>'
    ),
    '{"street": "Lindenweg 12", "city": "Amsterdam", "tz": "Europe/Amsterdam", "to": "ann@gmx.de"}': (
        '{"street": "redacted-1", "city": "redacted-2", "tz": "Europe/Amsterdam", "to": "user-3@example.com"}'
    ),
}
HARMLESS = [
    '// see 19.1.2.14\nvar o={credentials:"include",key:[2400959708]},Sn="onready";/* user: null, */',
    '<a href="a.html" accesskey="n">xmlXPathCompExprPtr</a>',
    'var on,sn=z.set,page="<script>";J.has=function(t){return t}',
    "f.pass=g.value;token=next();",
    '{"process_id": "kitchen", "addressid": "a1", "dsp": "4.0.1.2", "fw_info": "41.20.3.4", "tokens": 150}',
    '{"picture": "e-90f051ebf085214d331644a5"}',
    '{"key": "EVT_WU_Connected", "system_key": "super_administrator", "message": "user:delete"}',
    '{"user-num_sta": 12, "change_password": "1", "map_name": "Upstairs", "network_name": "LAN"}',
    f'{{"_id": "5e231c10931eb902acf25112", "map_hash": "{HEX}", "md5": "{HEX}", "art": "/image/{HEX}"}}',
    '{"id": "3f1c9a52-7be4-4d08-9c31-5a7e20d4b6f1", "schedule": "00000000111111110000000011111111"}',
    '{"lo": 12.345, "hi": 20.125, "setpoint": 21.111111, "token_endpoint": "https://a.example/token"}',
    '{"Core.Token": {"path": "entry.cgi", "maxVersion": 1}, "file": "snapshot_7a9e72195968.jpg"}',
    '<svg><path d="M12.5.25.75l3.1.4.2z"/></svg>',
    "<table><tr><td>Firmware</td><td>7620-5.7.1.9</td></tr></table>",
    'var t={password:"Password",token:"#token",user:"Sign in first"};u="?token="+t.token;c.pin=a?"x":"y"',
    'function f(e){return/"password":"x"/.test(e)} // by ann@gmx.de',
    ".login:hover{color:red}input[type=password]{margin:0}",
    json.dumps({"photo": base64.b64encode(random.Random(1).randbytes(3000)).decode()}),
]


@pytest.mark.parametrize(
    ("source", "expected"), [*CASES.items(), *((each, each) for each in HARMLESS)], ids=lambda s: s[:30]
)
def test_only_secrets_change_and_check_agrees(source, expected):
    assert redacted(source) == expected
    assert list(likely_secrets("f", expected.encode())) == []


def test_check_warns_of_what_only_its_randomness_gives_away():
    assert list(likely_secrets("f", b'{\n"owner": "%b"}' % HEX.encode())) == [
        "f, line 2: likely a real key in 'owner'"
    ]


def test_a_header_is_judged_by_its_name():
    cookies = "lang=en; Path=/\nS2=Qz81kLm0; Expires=Wed, 21 Oct 2037 07:28:00 GMT, t=b7"
    assert redacted(cookies, "Set-Cookie") == cookies.replace("Qz81kLm0", "redacted-1").replace(
        "b7", "redacted-2"
    )
    assert redacted(HEX, "ETag") == HEX


@pytest.mark.parametrize("alphabet", ["0123456789abcdef", string.ascii_letters + string.digits])
@pytest.mark.parametrize(
    ("name", "size", "least"), [("x_authkey", 16, 500), ("session", 16, 497), ("q", 32, 490)]
)
def test_generated_keys_are_recognised(alphabet, name, size, least):
    source = random.Random(size)
    keys = ["".join(source.choices(alphabet, k=size)) for _ in range(500)]
    assert sum(Fields().kind(name, key) in ("token", "key") for key in keys) >= least


def test_a_mapping_keeps_its_types_and_shares_stand_ins_with_bytes():
    mac, key = bytes.fromhex("a4cf129b3e01"), bytes(range(16))
    fields = {"user": "ann", "password": b"Tulip-Moon", "pin": 4821, "mac": mac, "aes_key": key, "on": True}
    fields |= {"body": b'{"echo": "Tulip-Moon"}', "registers": {40: (1, 2.5, None)}, "blob": b"\0\1"}
    redactor = Redactor(Fields())
    redactor.learn(fields)
    assert redactor.rewrite(fields) == fields | {
        "user": "user-1",
        "password": b"redacted-2",
        "pin": 1003,
        "mac": bytes.fromhex("02face000001"),
        "aes_key": bytes.fromhex(f"face{4:028}"),
        "body": b'{"echo": "redacted-2"}',
    }
    assert redactor.rewrite(b"it is Tulip-Moon") == b"it is redacted-2"


def test_a_chosen_field_covers_all_that_is_inside_it():
    source = {"room": {"name": "Study", "sizes": [3, 4]}, "ap": {"ssid": "Guest-Net"}}
    expected = {"room": {"name": "redacted-1", "sizes": [2, 3]}, "ap": {"ssid": "Guest-Net"}}
    assert redacted(source, add=["room"], exempt=["ap"]) == expected


NAMES = st.sampled_from(
    sorted(vocabulary("password token ssid mac sn lat loc user key name value cookie udn id a"))
)
PIECES = ["a4:cf:12:9b:3e:71", "84.12.33.7", HEX, "password", "48.13721", "Tulip9", *"=:,;&<>\"'\\/{}[] \n%é"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
DATA = st.recursive(
    TEXTS | st.integers(-(10**13), 10**13) | st.floats(-200, 200) | st.booleans(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=10,
)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return (
        list(map(shape, value)) if isinstance(value, list) else type(value).__name__.replace("float", "int")
    )


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(NAMES, DATA, max_size=4), st.lists(st.tuples(NAMES, NAMES, TEXTS, TEXTS), max_size=4))
def test_documents_keep_parsing_and_keep_their_shape(data, elements):
    assert shape(json.loads(redacted(json.dumps(data)))) == shape(data)
    root = ElementTree.Element("root")
    for tag, attribute, value, content in elements:
        ElementTree.SubElement(root, tag, {attribute: value}).text = content
    after = ElementTree.fromstring(redacted(ElementTree.tostring(root, "unicode")))
    assert [(each.tag, list(each.attrib)) for each in after] == [
        (each.tag, list(each.attrib)) for each in root
    ]


@pytest.mark.parametrize(
    "piece", ["a=", "[", '{"a":', "<a>", "password: x\n ", "user,pwd\n", "token a ", "%25"]
)
def test_work_grows_no_faster_than_the_input(piece):
    def calls(count):
        made = []
        sys.setprofile(lambda *_: made.append(None))
        try:
            redacted(piece * count)
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(400) < 5 * calls(100)


def test_choosing_a_field_changes_no_key_and_no_header_name(lan, tmp_path):
    capture = har(tmp_path, entry("/a", {"id": "a1", "name": "Ann", "ch1": 2}, headers=[("X-Mode", "eco")]))
    reply = requests.get(lan.add(imported(capture, "--redact", "*id*", "--redact", "*name*")).url + "/a")
    assert reply.json() == {"id": "redacted-1", "name": "redacted-2", "ch1": 2}
    assert reply.headers["X-Mode"] == "eco"
