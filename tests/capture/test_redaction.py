"""No secret reaches a written file, and nothing else changes."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.sync.client import connect

from fakelan._recording.distiller import Distiller, Options
from fakelan._recording.exchange import CapturedMessage
from fakelan._recording.redaction import Fields, Redactor, likely_secrets
from fakelan._recording.redaction.spellings import distinctive
from fakelan._recording.report import Report
from support.captures import contents, entry, har, imported, run, websocket
from support.exchanges import http, mdns, udp, websocket_exchange


def redacted(source, **fields):
    redactor = Redactor(Fields(**fields))
    redactor.learn(source.encode())
    return redactor.rewrite(source.encode()).decode()


CASES = {
    '{"psk": "BBBBBQZb", "BBBBBQZb": 1}': '{"psk": "redacted-1", "redacted-1": 1}',
    '{"ssid": "Location", "location": 1}': '{"ssid": "network-1", "location": 1}',
    '{"user": "admin", "role": "admin"}': '{"user": "user-1", "role": "admin"}',
    '{"password": 7, "count": 7}': '{"password": 1, "count": 7}',
    '{"serial": 83920174, "of": [83920174, 183920174]}': '{"serial": 10000001, "of": [10000001, 183920174]}',
    '{"serialNumber": "CN41K1A-07312"}': '{"serialNumber": "XX00X0X-00001"}',
    '{"lat": -33.85678, "lon": 151.2153}': '{"lat": 1.00001, "lon": 2.0001}',
    '{"ssid": "Caf\\u00e9 \\"5G\\""}': '{"ssid": "network-1"}',
    '{"tokens": ["a1", "b2"]}': '{"tokens": ["redacted-1", "redacted-2"]}',
    '{"a": "{\\"psk\\": \\"x\\"}"}': '{"a": "{\\"psk\\": \\"redacted-1\\"}"}',
    '{"name": "wifi_pass", "value": "x"}': '{"name": "wifi_pass", "value": "redacted-1"}',
    '<input name="pwd" type="text" value="x">': '<input name="pwd" type="text" value="redacted-1">',
    "<s:Password>a b</s:Password>": "<s:Password>redacted-1</s:Password>",
    "&lt;SSID&gt;x&lt;/SSID&gt;": "&lt;SSID&gt;network-1&lt;/SSID&gt;",
    "rtsp://bob:x@camera/1": "rtsp://user-1:redacted-2@camera/1",
    "wan 93.184.216.34 lan 192.168.1.4 2606:2800:220::1946": "wan 203.0.113.1 lan 192.168.1.4 2001:db8::2",
    "?apiKey=9f86d081884c7d65&n=1": "?apiKey=face000000000001&n=1",
    '{"ieee": "0x00158d0001a2b3c4"}': '{"ieee": "0x02face0000000001"}',
    "zigbee 00:17:88:01:0b:aa:bb:cc": "zigbee 02:fa:ce:00:00:00:00:01",
    '{"wlanmac": "A4CF12B3C4D5"}': '{"wlanmac": "02FACE000001"}',
    '{"lat": "52,520008", "longitudeE7": 134049540}': '{"lat": "1,000001", "longitudeE7": 100000002}',
    '{"ntp_server": "84.12.33.7", "wan": "tcp/84.12.33.8"}': '{"ntp_server": "203.0.113.1", "wan": "tcp/203.0.113.2"}',
    '{"credentials": {"type": "basic", "a": "b"}}': '{"credentials": {"type": "basic", "a": "redacted-1"}}',
    '{"log": "a\\npassword: hunter", "b": 1}': '{"log": "a\\npassword: redacted-1", "b": 1}',
    # Tables.
    "user,password,role\nbob,x,admin\n\nann,,guest": "user,password,role\nuser-1,redacted-2,admin\n\nuser-3,,guest",
    '\ufeff"pwd";"n";"a"\r\n"a;""b""\r\nc";1;2\r\n': '\ufeff"pwd";"n";"a"\r\n"redacted-1";1;2\r\n',
    "Scan,,\nSignal (dBm), SSID,\n-40, My Home\n": "Scan,,\nSignal (dBm), SSID,\n-40, network-1\n",
    "ssid\trssi\nHome\t-40\n#\nWork\t-50\n2 found\n": "ssid\trssi\nnetwork-1\t-40\n#\nnetwork-2\t-50\n2 found\n",
    "key,value\npassword,hunter\nchannel,6\n": "key,value\npassword,redacted-1\nchannel,6\n",
    "ssid\tHome\npassword\tx\nport\t80": "ssid\tnetwork-1\npassword\tredacted-2\nport\t80",
    "token\nabc\ndef\n": "token\nredacted-1\nredacted-2\n",
    '{"csv": "n,psk\\n1,x", "b": 1}': '{"csv": "n,psk\\n1,redacted-1", "b": 1}',
    "user,pwd\r\r\nbob\r\r\nann,secret\r\r\n": "user,pwd\r\r\nuser-1\r\r\nuser-2,redacted-3\r\r\n",
    "n,ssid\n1,x\n\npsk,a,b\ny,2,3": "n,ssid\n1,network-1\n\npsk,a,b\nredacted-2,2,3",
    "  user,pwd\n  bob,x\n": "  user,pwd\n  user-1,redacted-2\n",
    "<pre>n,pwd\n1,x</pre>\n<p>a, b</p>": "<pre>n,pwd\n1,redacted-1</pre>\n<p>a, b</p>",
    "<r>\nn,pwd\n1,x\n2,p&lt;q\n<s/></r>": "<r>\nn,pwd\n1,redacted-1\n2,redacted-2\n<s/></r>",
    "--b\nContent-Type: a/b\n\npwd,n,m\nx,1,2\n--b--\n": "--b\nContent-Type: a/b\n\npwd,n,m\nredacted-1,1,2\n--b--\n",
    "| n | User |\n|---|:---:|\n| 1 | bob |": "| n | User |\n|---|:---:|\n| 1 | user-1 |",
    # YAML.
    "password: one\n  two\n\n  three # a\nport: 80": "password: redacted-1 # a\nport: 80",
    "- psk: one\r\n    two\r\n  port: 80\r\n- a": "- psk: redacted-1\r\n  port: 80\r\n- a",
    "Password: x\n  Port: 80": "Password: redacted-1\n  Port: 80",
    '{\n "tokens":\n  [\n  "a"\n  ]\n}': '{\n "tokens":\n  [\n  "redacted-1"\n  ]\n}',
    "\ufeffpassword: x\n": "\ufeffpassword: redacted-1\n",
    "password: |\n  one\n\n  two\nport: 80\n": "password: |\n  redacted-1\nport: 80\n",
    "a:\r\n- psk: >- # b\r\n    x y\r\n  port: 80\r\n": "a:\r\n- psk: >- # b\r\n    redacted-1\r\n  port: 80\r\n",
    "tokens:\n- a\n- 'b'\npwd:\n  c\nn: 1": "tokens:\n- redacted-1\n- 'redacted-2'\npwd:\n  redacted-3\nn: 1",
    # White space.
    "port 80\npassword two words # mine\n": "port 80\npassword redacted-1 # mine\n",
    "Port\t80\nPassword\thunter\n": "Port\t80\nPassword\tredacted-1\n",
    "machine lamp login bob password x": "machine lamp login user-1 password redacted-2",
    "\toption password 'a b'\n": "\toption password 'redacted-1'\n",
    "enable secret 5 $1$ab$cd\n": "enable secret 5 redacted-1\n",
    '{"run": "pub --password x -t a"}': '{"run": "pub --password redacted-1 -t a"}',
    '{"run": "pub --api-key \\"a b\\""}': '{"run": "pub --api-key \\"redacted-1\\""}',
    '["--password", "x", "--token", "-v"]': '["--password", "redacted-1", "--token", "-v"]',
    "pub --password=x -t a": "pub --password=redacted-1 -t a",
    "curl -u me:x lamp": "curl -u me:redacted-1 lamp",
    "?a=pub+--password+x&b=pub%20--token%20y&c=1": "?a=pub+--password+redacted-1&b=pub%20--token%20redacted-2&c=1",
    '{"cmd": "set password x", "n": 1}': '{"cmd": "set password redacted-1", "n": 1}',
    "password p(a)ss;w'rd <of> mine\n": "password redacted-1\n",
    "Joined with password hunter22.": "Joined with password redacted-1.",
    "requirepass x\nmasterauth y\n": "requirepass redacted-1\nmasterauth redacted-2\n",
    '<a b="\nssid home5">x</a>': '<a b="\nssid network-1">x</a>',
    "<r>\npassword tulip41</r>": "<r>\npassword redacted-1</r>",
    '["--password", "a\\"", "-v"]': '["--password", "redacted-1", "-v"]',
    "option psk 'a\"b\\'\n": "option psk 'redacted-1'\n",
    "option psk '>a</b'\noption pwd ':[c'": "option psk 'redacted-1'\noption pwd 'redacted-2'",
    # Vague names.
    '{"refresh": "rt_abcdef123456", "access": "Zq7Xk4Lm2"}': '{"refresh": "redacted0000001", "access": "redacted-2"}',
}
HARMLESS = [
    '{"token_type": "Bearer", "auth_en": false, "password": null, "pass": "", "key": "temperature"}',
    '{"firmware": "3.18.7.1", "dns": "8.8.8.8", "pin": [2], "sn": [255, 255, 255, 0], "long": 3}',
    '{"label": "Password:", "next": "x", "mac": "00:00:00:00:00:00"}',
    "<p>Enter your password: it is on the label</p><script>if (user == 1) {user=other; token = a.b}</script>",
    '{"components": [{"key": "switch:0"}, {"key": "bthomedevice:200"}], "auth": "digest-sha256"}',
    '{"login": "success", "serial": "/dev/ttyUSB0", "password": 0, "lowPass": 80, "cookies": "enabled"}',
    '{"kernel": "5.4.0.1", "swVer": "2.1.0.55", "server": "nginx/1.2.3.4"}',
    "function f() {var token=getToken();x.password=y.value}",
    "<tr><th>SSID</th><th>Channel</th></tr><tr><td>User</td><td>Password</td></tr>",
    '<label id="password">Your secret</label><input type="submit" name="login" value="Go">',
    "Invalid token: expired",
    "Password required\nToken expired\nUser Guide\nSerial Number\nwrong password entered\npassword too short",
    "Your password must have 8 characters. Use --password to set it, or --user <name>.",
    "Token ring\nuser interface\nserial port\nLogin page\ncookie policy",
    "Dear user, welcome\nPress it, now\nThanks to\ncommunity members. Enjoy",
    "Vary: Origin, Cookie\nDate: Mon, 1 Jan",
    "Change password now\nThe token lasts 3600 seconds, and the secret 128-bit key longer.",
    '<p class="password field">user settings</p>',
    "Enter the name of the first user, then wait\nPress OK, then leave",
    '[\n  "user", "password",\n  "host", "port"\n]',
    "password: |\nport: 80\ncredentials:\n  type: basic\n",
    '[\n"user","password",\n"host","port"\n]',
    '{"prompt":"enter password ","a":"my token ","ipv4addr":1}',
    '{"flag": "--password", "help": "x"}',
    '{"status": "password set", "error": "need password first", "requirePass": 1}',
    '<a b="--password " c="d"/><a b="--token ">x</a><a b="y"/>',
    '<a b="--password ">"quoted" text</a>',
    '{"access": "read-write-v2", "refresh": "30000ms", "last_access": "2026-01-01T10:00:00Z"}',
    '{"access": "READ_WRITE_EVERYTHING", "refresh": "/api/v1/refresh", "a": {"refresh": 30000000}}',
]


@pytest.mark.parametrize(("source", "expected"), [*CASES.items(), *((each, each) for each in HARMLESS)])
def test_stand_ins_keep_type_and_format(source, expected):
    assert redacted(source) == expected
    assert list(likely_secrets("f", expected.encode())) == []


NAMES = """wifipass adminpw mqttpwd passwordConfirm password_new psk_hex 5G_password ssid_5g ssid5g tokenStr
apikey_v2 webhook_id serialNumberStr sernum machine_id community""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "place",
    [
        *(f'{{"{name}": "@"}}' for name in [*NAMES, "Serial Number"]),
        '{"password"\n: "@"}',
        '{"wifi": {"rssi": -50, "name": "@"}}',
        '{"ssids": [{"name": "@", "band": "5"}]}',
        '{"whitelist": {"@@": {"name": "app"}}}',
        "<tr><td>SSID</td><td>@</td></tr>",
        "<th>Serial Number:</th> <td class=v>@</td>",
        "<b>SSID:</b> @<br>",
        '<span id="ssid">@</span>',
        '<input value="@" name="password">',
        "<input type=password name=p1 value=@>",
        "<member><name>password</name><value><string>@</string></value></member>",
        "model: x\nSerial Number: @\n",
        "/login/token/@",
        "/cm?cmnd=Backlog%20MqttPassword%20@%3BPower%20On",
        "Sec-WebSocket-Protocol: bearer, @",
    ],
)
def test_a_secret_is_found_in_an_unusual_place(place):
    assert "hunter" not in redacted(place.replace("@", "Zq7hunter9Xk4Lm2"))


@pytest.mark.parametrize("source", ["rtsp://a:p@hunter@camera/1", "wifi:\n  password: hunter two\n"])
def test_no_part_of_a_password_is_left(source):
    assert "hunter" not in redacted(source)


def test_users_add_and_exempt_fields(tmp_path):
    capture = har(
        tmp_path, entry("/", {"room": "Ann's study", "ssid": "Open-Guest-1", "bssid": "a4:cf:12:9b:3e:71"})
    )
    folder = imported(capture, "--redact", "ro*", "--keep", "*SSID")
    expected = {"room": "redacted-1", "ssid": "Open-Guest-1", "bssid": "a4:cf:12:9b:3e:71"}
    assert json.loads(contents(folder)["bodies/get.json"]) == expected


def test_secrets_reach_no_file_and_any_credential_replays(lan, tmp_path):
    form = [("Content-Type", "application/x-www-form-urlencoded")]
    headers = [("AUTHORIZATION", "Bearer SECRET-a1"), ("cookie", "a=SECRET-b2; b=SECRET-c3")]
    capture = har(
        tmp_path,
        entry("/h", "SECRET-a1 SECRET-c3", request_headers=headers, headers=[("sET-cOOKIE", "s=SECRET-d4")]),
        entry("/q?token=SECRET-e5&n=1", "q"),
        entry("/api/SECRET-e5/lights", "p"),
        entry("/f", "f", method="POST", sent="user=bob&password=SECRET-f6", request_headers=form),
        entry("/j", "j", method="POST", sent={"login": {"password": "SECRET-g7"}}),
        entry("/x", "x", method="POST", sent="<a><Password>SECRET-h8</Password></a>"),
        websocket("/ws", (1, "send", {"access_token": "SECRET-i9"}), (2, "receive", "w")),
    )
    result = run("import", capture, "-o", tmp_path / "out")
    assert "replaced 2 cookies in cookie" in result.output
    assert "SECRET-" not in (result.output + str(contents(tmp_path / "out"))).upper()
    url = lan.add(tmp_path / "out").url
    replies = [
        requests.get(f"{url}/h", auth=("x", "y")),
        requests.get(f"{url}/q?n=1&token=mine"),
        requests.get(f"{url}/api/mine/lights"),
        requests.post(f"{url}/f", data={"password": "mine", "user": "me"}),
        requests.post(f"{url}/j", json={"login": {"password": "mine"}}),
        requests.post(f"{url}/x", data="<a><Password>mine</Password></a>"),
    ]
    assert [reply.text for reply in replies] == ["redacted-1 redacted-3", *"qpfjx"]
    with connect(url.replace("http", "ws") + "/ws", proxy=None) as ws:
        ws.send('{"access_token": "mine"}')
        assert ws.recv(5) == "w"


def test_a_table_and_a_config_file_are_redacted_on_import(lan, tmp_path):
    files = {"/users.csv": "id,room\n1,SECRET\n", "/config": "port 80\nroom SECRET\n"}
    folder = imported(har(tmp_path, *(entry(*file) for file in files.items())), "--redact", "room")
    url = lan.add(folder).url
    for path, body in files.items():
        assert requests.get(url + path).text == body.replace("SECRET", "redacted-1")


def test_binary_is_written_only_when_the_user_agrees(lan, tmp_path):
    capture = har(tmp_path, entry("/a", {"psk": "hunter-42"}), entry("/b", b"\0\1hunter-42\xff"))
    result = run("import", capture, "-o", tmp_path / "out")
    assert (
        "left out entry 1: binary data, which can't be searched for secrets; --keep-unreadable"
        in result.output
    )
    assert list(contents(tmp_path / "out")) == ["bodies/get-a.json", "device.yaml"]
    assert (
        requests.get(lan.add(imported(capture, "--keep-unreadable")).url + "/b").content
        == b"\0\1edacted-1\xff"
    )


def test_check_warns_of_a_secret_without_showing_it(tmp_path):
    (tmp_path / "status.json").write_text('{"on": true,\n"apiKey": "9f86d081884c7d65"}')
    result = run("check", tmp_path)
    assert result.exit_code == 0
    assert "status.json, line 2: likely a real token in 'apiKey'" in result.output
    assert "9f86" not in result.output


def test_check_reads_the_whole_folder_of_a_named_definition(tmp_path):
    (tmp_path / "device.json").write_text('{"format": 1}')
    (tmp_path / "status.json").write_text('{"apiKey": "Zq81xK4mPw77"}')
    assert "status.json, line 1: likely a real token" in run("check", tmp_path / "device.json").output


def b64(value):
    return base64.b64encode(value.encode()).decode()


SPELLINGS = [
    str,
    str.upper,
    str.lower,
    quote,
    quote_plus,
    html.escape,
    lambda value: json.dumps(value)[1:-1].replace("/", "\\/"),
    lambda value: quote(json.dumps(value)[1:-1]),
    b64,
    lambda value: quote(b64(value), safe=""),
    lambda value: b64(f"me:{value}"),
    lambda value: b64(f'{{"a":"{value}"}}'),
    lambda value: base64.urlsafe_b64encode(value.encode()).decode().rstrip("="),
]
WEB = {"host": "192.168.7.20", "port": 80}
# Places where a field's name gives the secret away, and places where nothing does.
NAMED = [
    lambda k, v: http(**WEB, method="GET", target="/n", body=json.dumps({"a": [{k: v}]}).encode()),
    lambda k, v: http(**WEB, method="GET", target=f"/n?{k}={quote_plus(v)}"),
    lambda k, v: http(**WEB, method="POST", target="/n", request_body=f"a=1&{k}={quote_plus(v)}".encode()),
    lambda k, v: http(**WEB, method="GET", target="/n", body=f"<{k}>{html.escape(v)}</{k}>".encode()),
    lambda k, v: udp(
        **WEB, messages=[CapturedMessage(0, True, json.dumps({k: v}, ensure_ascii=False).encode())]
    ),
    lambda k, v: mdns(**WEB, type="_a._tcp", name="a", txt={k: v}),
]
BARE = [
    lambda v: http(**WEB, method="GET", target="/b", body=f"see {v} here".encode()),
    lambda v: http(**WEB, method="GET", target=f"/b/{quote(v)}", body=b"x"),
    lambda v: http(**WEB, method="GET", target="/b", headers=[("X-Note", v)]),
    lambda v: http(**WEB, method="PUT", target="/b", request_body=json.dumps({v: 1}).encode()),
    lambda v: http(**WEB, method="GET", target="/r", raw=True, body=f"HTTP/1.0 200 OK\n\n{v}".encode()),
    lambda v: websocket_exchange(**WEB, target="/ws", messages=[CapturedMessage(0, False, v.encode())]),
    lambda v: udp(
        **WEB,
        messages=[CapturedMessage(0, True, b"?"), CapturedMessage(0, False, b"\0" + v.encode() + b"\0")],
    ),
    lambda v: mdns(**WEB, type="_b._tcp", name="b", txt={"note": v}),
]
WORDS = st.text("bcdgkqzBQZ234789", min_size=4, max_size=9)
SECRETS = st.one_of(
    st.tuples(
        st.sampled_from(["password", "apiKey", "access_token", "ssid", "serialNumber", "psk"]),
        st.tuples(WORDS, st.text(" /+&\"'<é%\\=-_ж", max_size=3), WORDS).map("".join).filter(distinctive),
    ),
    st.tuples(st.just("mac"), st.binary(min_size=5, max_size=5).map(lambda tail: "a4:" + tail.hex(":"))),
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(SECRETS, st.sampled_from(NAMED), st.data())
def test_no_planted_secret_is_in_the_output(secret, named, data):
    field, value = secret
    forms = [value.replace(":", separator) for separator in (":", "-", "")] if field == "mac" else [value]
    plants = st.tuples(st.sampled_from(BARE), st.sampled_from(SPELLINGS), st.sampled_from(forms))
    planted = [
        (place, spell(form)) for place, spell, form in data.draw(st.lists(plants, min_size=1, max_size=5))
    ]
    exchanges = data.draw(st.permutations([named(field, value), *(place(each) for place, each in planted)]))
    folder = Distiller(exchanges, Options(keep_unreadable=True), report := Report()).folder(exchanges)
    written = b"\n".join(
        [*(name.encode() for name in folder), *folder.values(), *map(str.encode, report.lines())]
    )
    assert folder
    for each in [*(each for _, each in planted), *(spell(form) for spell in SPELLINGS for form in forms)]:
        for stored in (each, quote(each), json.dumps(each)[1:-1], each.encode().hex()):
            assert stored.lower().encode() not in written.lower()
