"""What an import learns from small captures, and what it refuses to guess."""

import json
import socket

import pytest
import requests
from websockets.sync.client import connect

import fakelan
from support import needs
from support.captures import Wire, contents, entry, har, run, websocket
from support.recorder import recording

OK = {"ok": True}
FORM = [("Content-Type", "application/x-www-form-urlencoded")]


def get(target, answer, **more):
    return {"target": target, "body": json.dumps(answer) if isinstance(answer, list) else answer, **more}


def send(line, sent, answer=OK, **more):
    method, target = line.split()
    return get(target, answer, method=method, sent=sent, **more)


@pytest.fixture
def learn(lan, tmp_path):
    """Gives the device, with what the import `said` and the text of its `file`."""

    def learn(*calls, options=(), streams=()):
        entries = [entry(**call, at=10 * number) for number, call in enumerate(calls, 1)]
        result = run("import", har(tmp_path, *streams, *entries), "-o", tmp_path / "out", "--force", *options)
        assert result.exit_code == 0, result.output
        assert run("check", tmp_path / "out").exit_code == 0
        learn.said, learn.file = result.output, (tmp_path / "out/device.yaml").read_text()
        return lan.add(tmp_path / "out")

    return learn


def ask(device, line, body=None):
    method, target = line.split()
    given = {"data": body} if isinstance(body, str) else {"json": body}
    reply = requests.request(method, device.url + target, **given)
    return reply.json() if reply.text[:1] in ("{", "[") else reply.text


def is_unmatched(lan, device, line, body=None):
    lan.expect_unmatched()
    before = len(device.journal.unmatched)
    ask(device, line, body)
    return len(device.journal.unmatched) > before


LAMP = [
    get("/lamp", {"on": False, "bri": 100, "model": "A"}, headers=[("Server", "lamp")]),
    send("PUT /lamp", {"bri": 40}, {"on": False, "bri": 40, "model": "A"}, headers=[("Server", "lamp")]),
    send("PUT /lamp", {"on": True}, {"on": True, "bri": 40, "model": "A"}, headers=[("Server", "lamp")]),
    get("/lamp", {"on": True, "bri": 40, "model": "A"}, headers=[("Server", "lamp")]),
    send("POST /blink", "", headers=[("Server", "lamp")]),
]


def test_a_document_at_one_path_is_one_line(learn):
    lamp = learn(*LAMP)
    assert (
        "    /lamp: {state: lamp, write: PUT, keys: {bri: number, 'on': boolean}, indent: 0}\n" in learn.file
    )
    assert learn.file.count("Server") == 1
    assert ask(lamp, "GET /lamp") == ask(lamp, "GET /lamp") == {"on": False, "bri": 100, "model": "A"}
    assert ask(lamp, "PUT /lamp", {"on": True, "bri": 7})["bri"] == lamp.state["lamp"]["bri"] == 7
    lamp.state["lamp"]["model"] = "B"
    assert requests.get(f"{lamp.url}/lamp").text == '{"on": true, "bri": 7, "model": "B"}'


def test_the_command_says_what_it_learned_and_how_to_teach_the_rest(learn):
    learn(*LAMP)
    assert learn.said.splitlines()[:3] == [
        "learned the state lamp, shown by GET /lamp",
        "learned that PUT /lamp changes lamp.bri, lamp.on",
        "did not learn POST /blink: no read or push showed a change that only it explains."
        " To teach it, record a read, then the command with a new value, then the same read",
    ]


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("PUT /lamp", {"model": "B"}),
        ("PUT /lamp", {"bri": "high"}),
        ("POST /lamp", {"bri": 1}),
        ("GET /lamp?on=1", None),
    ],
)
def test_a_command_with_no_ground_is_unmatched(lan, learn, line, body):
    assert is_unmatched(lan, learn(*LAMP), line, body)


def test_literal_and_a_capture_that_is_served_play_answers_in_order(lan, learn, tmp_path):
    for lamp in (learn(*LAMP, options=["--literal"]), lan.add(tmp_path / "capture.har")):
        assert [ask(lamp, "GET /lamp")["bri"] for _ in range(2)] == [100, 40]
    assert "learned" not in learn.said


def test_a_learned_document_is_compared_with_the_real_device(lan, learn, tmp_path):
    learn(*LAMP)
    real = lan.add(
        {"http": [{"when": "GET /lamp", "reply": {"json": {"on": True, "bri": "high", "model": "A"}}}]}
    )
    result = run("diff", tmp_path / "out", real.url, "--confirm", "GET /lamp")
    assert (result.exit_code, "bri: was number, now string" in result.output) == (1, True)


def test_the_same_capture_gives_the_same_folder(learn, tmp_path):
    learn(*LAMP)
    first = contents(tmp_path / "out")
    learn(*LAMP)
    assert contents(tmp_path / "out") == first


@pytest.mark.parametrize(
    ("recorded", "line", "body"),
    [
        (get("/set?level=40&fade=2", "OK"), "GET /set?level=7&fade=2", None),
        (get("/cm?cmnd=Dimmer%2040", "OK"), "GET /cm?cmnd=Dimmer%207", None),
        (get("/brightness/40", "OK"), "GET /brightness/7", None),
        (send("POST /cgi", "bri=40", request_headers=FORM), "POST /cgi", "bri=7"),
        (send("POST /cgi", "DIM 40"), "POST /cgi", "DIM 7"),
        (send("POST /cgi", {"set": {"light": {"to": "40"}}}), "POST /cgi", {"set": {"light": {"to": "7"}}}),
        (send("POST /cgi", '<set bri="40"/>'), "POST /cgi", '<set bri="7"/>'),
    ],
)
def test_a_value_may_be_sent_in_many_ways(learn, recorded, line, body):
    lamp = learn(get("/status", {"bri": 100}), recorded, get("/status", {"bri": 40}))
    ask(lamp, line, body)
    assert ask(lamp, "GET /status") == {"bri": 7}


def test_one_value_in_several_reads_is_one_value(learn):
    def reads(level):
        return [
            get("/status", {"id": "x", "light": {"bri": level, "on": True}}),
            get("/light", {"bri": level, "on": True}),
            get("/status.xml", f"<status><Level>{level}</Level></status>"),
        ]

    lamp = learn(
        *reads(100), send("POST /set", {"bri": 40}), *reads(40), get("/dim?to=30", "OK"), reads(30)[2]
    )
    assert json.dumps(dict(lamp.state.items()), default=dict).count("100") == 1
    ask(lamp, "GET /dim?to=9")
    assert [ask(lamp, f"GET {each['target']}") for each in reads(9)] == [each["body"] for each in reads(9)]


def test_a_line_that_comes_and_goes_follows_the_state(learn):
    def status(fade):
        return send("POST /cgi", "status", "volume: 5\n" + f"fade: {fade}\n" * bool(fade) + "OK\n")

    player = learn(status(0), send("POST /cgi", "fade 4", "OK"), status(4))
    assert [ask(player, "POST /cgi", each) for each in ("status", "status", "fade 9", "status")] == [
        status(0)["body"],
        status(0)["body"],
        "OK",
        status(9)["body"],
    ]


def test_two_things_with_one_shape_stay_two(lan, learn):
    dark, lit = {"on": False, "bri": 100}, {"on": False, "bri": 40}
    hub = learn(
        get("/kitchen", dark), get("/hall", dark), send("PUT /kitchen", {"bri": 40}), get("/kitchen", lit)
    )
    ask(hub, "PUT /kitchen", {"bri": 7})
    assert (ask(hub, "GET /kitchen")["bri"], ask(hub, "GET /hall")["bri"]) == (7, 100)
    assert is_unmatched(lan, hub, "PUT /hall", {"bri": 7})


def test_a_command_with_no_value_has_the_effect_that_followed_it(lan, learn):
    def status(is_on, uptime):
        return get("/relay", {"ison": is_on, "uptime": uptime})

    commands = [get(f"/relay?turn={word}", "OK") for word in ("on", "toggle")]
    plug = learn(status(False, 5), commands[0], status(True, 6), commands[1], status(False, 9))
    seen = []
    for word in ("toggle", "toggle", "on", "on"):
        ask(plug, f"GET /relay?turn={word}")
        seen.append(tuple(ask(plug, "GET /relay").values()))
    assert seen == [(True, 5), (False, 6), (True, 9), (True, 9)]
    assert is_unmatched(lan, plug, "GET /relay?turn=off")
    assert "kept in recorded order, since no command explains them: relay.uptime" in learn.said


def test_a_step_is_learned_once_it_was_seen_twice(learn):
    up = send("POST /volume/up", "")
    amp = learn(get("/amp", {"volume": 10}), up, get("/amp", {"volume": 12}), up, get("/amp", {"volume": 14}))
    for _ in range(3):
        ask(amp, "POST /volume/up")
    assert ask(amp, "GET /amp") == {"volume": 16}


def test_a_value_that_did_not_always_come_back_is_not_tied(lan, learn):
    writes = [[send("PUT /lamp", {"bri": sent}), get("/lamp", {"bri": min(sent, 255)})] for sent in (40, 300)]
    lamp = learn(get("/lamp", {"bri": 100}), *writes[0], *writes[1])
    assert "did not learn PUT /lamp: the value that was sent did not come back every time" in learn.said
    assert is_unmatched(lan, lamp, "PUT /lamp", {"bri": 7})
    ask(lamp, "PUT /lamp", {"bri": 300})
    assert ask(lamp, "GET /lamp") == {"bri": 255}


def test_a_value_that_is_equal_by_chance_is_not_tied(lan, learn):
    start = send("POST /job", {"action": "start", "force": True})
    pump = learn(get("/job", {"running": False}), start, get("/job", {"running": True}))
    assert is_unmatched(lan, pump, "POST /job", {"action": "start", "force": False})


def test_two_commands_between_reads_explain_nothing(learn):
    learn(
        get("/door", {"at": "top"}), send("POST /a", ""), send("POST /b", ""), get("/door", {"at": "floor"})
    )
    assert "did not learn POST /a, POST /b" in learn.said
    assert "state" not in learn.file


def test_a_refused_write_stays_refused_and_changes_nothing(learn):
    lamp = learn(*LAMP, send("PUT /lamp", {"bri": 999}, {"error": "range"}, status=400), LAMP[3])
    assert (ask(lamp, "PUT /lamp", {"bri": 999}), ask(lamp, "GET /lamp")["bri"]) == ({"error": "range"}, 100)


def test_items_with_opaque_ids_are_made_changed_and_removed(learn):
    one = {"id": "c0ffee01", "text": "milk", "done": False}
    todo = learn(
        get("/todos", []),
        send("POST /todos", {"text": "milk"}, one, status=201),
        send("PATCH /todos/c0ffee01", {"done": True}, one | {"done": True}),
        send("DELETE /todos/c0ffee01", None, "", status=204),
        get("/todos", []),
    )
    ids = [ask(todo, "POST /todos", {"text": text})["id"] for text in "abc"]
    ask(todo, f"PATCH /todos/{ids[2]}", {"done": True})
    ask(todo, f"DELETE /todos/{ids[0]}")
    assert len(set(ids)) == 3
    assert ask(todo, "GET /todos") == [
        {"id": ids[1], "text": "b", "done": False},
        {"id": ids[2], "text": "c", "done": True},
    ]


def test_a_push_follows_a_change_by_anyone(learn):
    told = [
        (20.1, "receive", {"event": "changed", "bri": 40}),
        (30.1, "receive", {"event": "changed", "on": True}),
    ]
    lamp = learn(*LAMP, streams=[websocket("/ws", *told)])
    with connect(f"ws://{lamp.host}:{lamp.port}/ws") as listener:
        ask(lamp, "PUT /lamp", {"bri": 7})
        lamp.state["lamp"]["on"] = True
        assert [json.loads(listener.recv(10)) for _ in told] == [{"event": "changed", "bri": 7}, told[1][2]]


def test_datagrams_are_pushed_to_the_client_that_registered(lan, tmp_path):
    needs.isolation()
    wire = Wire()

    def pilot(method, key, dimming):
        return {"method": method, key: {"mac": "a8bb50aabbcc", "state": True, "dimming": dimming}}

    register = {"method": "registration", "params": {"phoneIp": "192.168.7.2", "register": True}}
    for request, answer, pushed in [
        ({"method": "getPilot"}, pilot("getPilot", "result", 60), None),
        (register, {"method": "registration", "result": {"success": True}}, 60),
        (
            {"method": "setPilot", "params": {"dimming": 20}},
            {"method": "setPilot", "result": {"success": True}},
            20,
        ),
    ]:
        wire.udp(True, request)
        wire.udp(False, answer)
        if pushed:
            wire.udp(False, pilot("syncPilot", "params", pushed), port=38900)
    assert run("import", wire.save(tmp_path / "bulb.pcap"), "-o", tmp_path / "bulb").exit_code == 0
    bulb = lan.add(tmp_path / "bulb")
    with socket.socket(type=socket.SOCK_DGRAM) as phone, socket.socket(type=socket.SOCK_DGRAM) as client:
        phone.settimeout(10)
        phone.bind(("127.0.0.1", 38900))
        register["params"]["phoneIp"] = "127.0.0.1"
        for request in (register, {"method": "setPilot", "params": {"dimming": 75}}):
            client.sendto(json.dumps(request).encode(), (bulb.host, bulb.port))
        dimmings = [json.loads(phone.recv(999))["params"]["dimming"] for _ in range(2)]
        bulb.state["pilot"]["dimming"] = 11
        assert [*dimmings, json.loads(phone.recv(999))["params"]["dimming"]] == [60, 75, 11]


@pytest.mark.parametrize(("literal", "second"), [(False, 1), (True, 2)])
def test_a_test_records_with_learning_unless_it_is_literal(lan, tmp_path, literal, second):
    real = lan.add({"state": {"lamp": {"bri": 1}}, "http": {"documents": {"/lamp": "lamp"}}})
    with fakelan.Lan(record_mode="once") as recorder:
        proxy = recorder.add(tmp_path / "lamp", record=fakelan.Record(real.url, literal=literal))
        for line, body in (("GET /lamp", None), ("PUT /lamp", {"bri": 2}), ("GET /lamp", None)):
            ask(proxy, line, body)
    lamp = lan.add(tmp_path / "lamp")
    assert [ask(lamp, "GET /lamp")["bri"] for _ in range(2)] == [1, second]


def test_lines_on_a_raw_connection_are_learned(lan, tmp_path):
    status = {
        "when": "status",
        "reply": [{"text": "volume: {{ state.volume }}"}, {"text": "repeat: 0"}, {"text": "OK"}],
    }
    setvol = {"when": {"text": {"$regex": r"setvol (?P<n>\d+)"}}, "set": {"volume": "{{ request.params.n }}"}}
    real = lan.add({"state": {"volume": 5}, "tcp": [status, setvol | {"reply": {"text": "OK"}}]})

    def session(device, *commands):
        with (
            socket.create_connection((device.host, device.ports["tcp"]), timeout=10) as client,
            client.makefile() as lines,
        ):
            for command in commands:
                client.sendall(f"{command}\n".encode())
                yield list(iter(lines.readline, "OK\n"))

    with recording(real.url, tmp_path / "player") as proxy:
        list(session(proxy, "status", "setvol 40", "status"))
    answers = session(lan.add(tmp_path / "player"), "setvol 77", "status", "status")
    assert list(answers) == [[], ["volume: 77\n", "repeat: 0\n"], ["volume: 77\n", "repeat: 0\n"]]


def test_a_webhook_follows_a_change_by_anyone(lan, tmp_path):
    event = '<event><Volume val="{{ state.amp.volume }}"/></event>'
    subscribe = {"when": "POST /subscribe", "set": {"url": "{{ request.json.url }}"}}
    real = lan.add(
        {
            "state": {"amp": {"volume": 5}, "url": None},
            "http": {"documents": {"/amp": "amp"}, "rules": [subscribe]},
            "on_change": {"of": "amp", "push": {"to": "{{ state.url }}", "text": event}},
        }
    )

    def session(device, volume):
        client = lan.add({"http": [{"when": "POST /hook"}]})
        ask(device, "GET /amp")
        ask(device, "POST /subscribe", {"url": f"{client.url}/hook"})
        ask(device, "PUT /amp", {"volume": volume})
        assert client.wait_for("POST /hook").request.text == f'<event><Volume val="{volume}"/></event>'
        return client

    with recording(real.url, tmp_path / "amp") as proxy:
        session(proxy, 40)
    client = session(amp := lan.add(tmp_path / "amp"), 77)
    amp.state["amp"]["volume"] = 12
    assert '"12"' in client.wait_for("POST /hook", count=2).request.text
