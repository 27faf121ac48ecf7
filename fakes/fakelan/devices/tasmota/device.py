"""Tasmota's commands. Each publishes its results on MQTT, and over HTTP their JSON is also the answer."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from fakelan import Device, Reply, Request, UsageError

# What follows stat/TOPIC/, and its payload. A command gives None if this fake does not cover it.
Results = list[tuple[str, Any]]
Command = Callable[[Device, int, str], Results | None]

ERROR: Results = [("RESULT", {"Command": "Error"})]
TELE_PERIOD = 300
MODULE = "Sonoff Pow R2"
WORDS = (
    ("off", "false", "stop", "celsius", "down", "close"),
    ("on", "true", "start", "fahrenheit", "user", "up", "open"),
    ("toggle", "admin"),
    ("blink",),
    ("blinkoff",),
)
COMMAND = re.compile(r"\s*(?:[\w/]*/)?(\w*)(.*)", re.ASCII | re.DOTALL)


def number_in(data: str) -> int | None:
    """The number that the firmware reads in `data`: that of a word for a state, or else its first digits."""
    for number, words in enumerate(WORDS):
        if data.lower() in words:
            return number
    return int(found[0]) if (found := re.match(r"[-+]?[0-9]{1,9}", data)) else None


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def uptime(device: Device) -> str:
    days, seconds = divmod(int(device.uptime), 86400)
    return f"{days}T{stamp(seconds)[11:]}"


def hostname(device: Device) -> str:
    return f"{device.state['topic']}-{int(device.state['mac'].replace(':', ''), 16) & 0x1FFF:04}"


def power_text(device: Device) -> str:
    return "ON" if device.state["power"] else "OFF"


def state_of(device: Device) -> dict[str, Any]:
    wifi = {"AP": 1, "SSId": "fakelan", "BSSId": "02:FA:00:00:00:00", "Channel": 6, "Mode": "11n", "RSSI": 84}
    return {
        "Time": stamp(device.clock.now()),
        "Uptime": uptime(device),
        "UptimeSec": int(device.uptime),
        "Heap": 26,
        "SleepMode": "Dynamic",
        "Sleep": 50,
        "LoadAvg": 19,
        "MqttCount": 1,
        "POWER": power_text(device),
        "Wifi": {**wifi, "Signal": -58, "LinkCount": 1, "Downtime": "0T00:00:03"},
    }


def sensors_of(device: Device) -> dict[str, Any]:
    energy = {"TotalStartTime": "2025-01-01T00:00:00", **device.state["energy"]}
    return {"Time": stamp(device.clock.now()), "ENERGY": energy}


def statuses(device: Device) -> dict[int, dict[str, Any]]:
    state, now = device.state, device.clock.now()
    names = {"DeviceName": state["name"], "FriendlyName": [state["friendly_name"]], "Topic": state["topic"]}
    restart = {
        "RestartReason": "Power On",
        "Uptime": uptime(device),
        "StartupUTC": stamp(now - device.uptime),
    }
    network = {"Hostname": hostname(device), "IPAddress": device.host, "Mac": state["mac"]}
    client = {"MqttClientMask": "DVES_%06X", "MqttClient": f"DVES_{state['mac'].replace(':', '')[6:]}"}
    limits = [f"{what}{end}" for what in ("Power", "Voltage", "Current") for end in ("Low", "High")]
    return {
        0: {"Status": {"Module": 43, **names, "Power": int(bool(state["power"])), "PowerOnState": 3}},
        1: {
            "StatusPRM": {"Baudrate": 4800, "GroupTopic": "tasmotas", **restart, "Sleep": 50, "BootCount": 1}
        },
        2: {
            "StatusFWR": {
                "Version": f"{state['version']}(tasmota)",
                "CpuFrequency": 80,
                "Hardware": "ESP8266EX",
            }
        },
        3: {"StatusLOG": {"SerialLog": 0, "WebLog": 2, "SSId": ["fakelan", ""], "TelePeriod": TELE_PERIOD}},
        4: {"StatusMEM": {"ProgramSize": 633, "Free": 368, "Heap": 26, "FlashSize": 4096}},
        5: {"StatusNET": {**network, "Webserver": 2, "HTTP_API": 1}},
        6: {"StatusMQT": {**client, "MqttCount": 1, "MAX_PACKET_SIZE": 1200, "KEEPALIVE": 30}},
        7: {"StatusTIM": {"UTC": stamp(now), "Local": stamp(now), "Timezone": "+00:00"}},
        9: {"StatusPTH": {"PowerDelta": [0, 0, 0], **dict.fromkeys(limits, 0)}},
        10: {"StatusSNS": sensors_of(device)},
        11: {"StatusSTS": state_of(device)},
    }


def status(device: Device, index: int, data: str) -> Results:
    parts, wanted = statuses(device), number_in(data)
    if index == 0:
        return [("STATUS0", {name: value for part in parts.values() for name, value in part.items()})]
    if wanted == 0:
        return [(f"STATUS{number or ''}", part) for number, part in parts.items()]
    part = parts.get(10 if wanted == 8 else wanted or 0)
    return [(f"STATUS{wanted or ''}", part)] if part else ERROR


def power(device: Device, index: int, data: str) -> Results | None:
    wanted, state = number_in(data), device.state
    if index > 1:
        return ERROR
    if wanted in (3, 4):  # blinking
        return None
    if wanted in (0, 1, 2):
        state["power"] = not state["power"] if wanted == 2 else bool(wanted)
    state["reported"] = state["power"]
    return [("RESULT", {"POWER": power_text(device)}), ("POWER", power_text(device))]


def naming(key: str, shown: str) -> Command:
    def command(device: Device, index: int, data: str) -> Results:
        if data:
            device.state[key] = data
        return [("RESULT", {shown: device.state[key]})]

    return command


def reading(result: Callable[[Device], dict[str, Any]]) -> Command:
    """A command that this fake covers only as a question."""
    return lambda device, index, data: None if data else [("RESULT", result(device))]


def backlog(device: Device, index: int, data: str) -> Results | None:
    lines = [re.sub(r"(?i)^\s*(backlog\s*)*", "", line).strip() for line in data.split(";")]
    results = [execute_line(device, line) for line in lines if line]
    if None in results:
        return None
    return (
        [each for result in results for each in result or ()] if data else [("RESULT", {"Backlog": "Empty"})]
    )


COMMANDS: dict[str, Command] = {
    "power": power,
    "status": status,
    "backlog": backlog,
    "state": reading(state_of),
    "devicename": naming("name", "DeviceName"),
    "friendlyname": naming("friendly_name", "FriendlyName1"),
    "topic": reading(lambda device: {"Topic": device.state["topic"]}),
    "teleperiod": reading(lambda device: {"TelePeriod": TELE_PERIOD}),
    "module": reading(lambda device: {"Module": {"43": MODULE}}),
    "restart": lambda device, index, data: [
        ("RESULT", {"Restart": "Restarting" if data == "1" else "1 to restart"})
    ],
}


def execute(device: Device, command: str, data: str) -> Results | None:
    """Runs one command. Its name has any case, and may end in an index, as in Power1."""
    name = command.rstrip("0123456789")
    run, data = COMMANDS.get(name.lower()), data.strip()
    return run(device, int(command[len(name) :][:9] or 1), "" if data == "?" else data) if run else None


def execute_line(device: Device, line: str) -> Results | None:
    found = COMMAND.fullmatch(line)
    assert found
    return execute(device, found[1], found[2])


def message(topic: str, payload: Any, retain: bool = False) -> dict[str, Any]:
    return {"topic": topic, "retain": retain, "text" if isinstance(payload, str) else "json": payload}


def under(prefix: str, device: Device, results: Results) -> list[dict[str, Any]]:
    return [message(f"{prefix}/{device.state['topic']}/{last}", payload) for last, payload in results]


def publish(device: Device, messages: list[dict[str, Any]]) -> list[Reply]:
    with suppress(UsageError):  # it has no broker just now
        for each in messages:
            device.push("mqtt", **each)
    return []


def over_mqtt(request: Request) -> list[Reply] | None:
    results = execute(request.device, request.params["command"].rpartition("/")[2], request.text)
    return None if results is None else [Reply(**each) for each in under("stat", request.device, results)]


def over_http(request: Request) -> Reply | None:
    device, given = request.device, {**request.form, **request.query}
    login = given.get("user"), given.get("password")
    if (password := device.state["password"]) and login != ("admin", password):
        return Reply(status=401, json={"WARNING": "Need user=<username>&password=<password>"})
    if not (line := given.get("cmnd")):
        return Reply(json={"WARNING": "Enter command cmnd="})
    if (results := execute_line(device, line if isinstance(line, str) else line[0])) is None:
        return None
    publish(device, under("stat", device, results))
    return Reply(
        json={name: value for _, part in results if isinstance(part, dict) for name, value in part.items()}
    )


def discovery(device: Device) -> list[dict[str, Any]]:
    state = device.state
    mac = state["mac"].replace(":", "")
    config = {
        "ip": device.host, "dn": state["name"], "fn": [state["friendly_name"], *[None] * 7],
        "hn": hostname(device), "mac": mac, "md": MODULE, "ty": 0, "if": 0, "ofln": "Offline", "onln": "Online",
        "state": ["OFF", "ON", "TOGGLE", "HOLD"], "sw": state["version"], "t": state["topic"],
        "ft": "%prefix%/%topic%/", "tp": ["cmnd", "stat", "tele"], "rl": [1, *[0] * 7],
        "swc": [-1] * 8, "swn": [None] * 8, "btn": [0] * 8,
        "so": dict.fromkeys(["4", "11", "13", "17", "20", "30", "68", "73", "82", "114", "117"], 0),
        "lk": 0, "lt_st": 0, "bat": 0, "dslp": 0, "sho": [], "sht": [], "ver": 1,
    }  # fmt: skip
    return [
        message(f"tasmota/discovery/{mac}/config", config, retain=True),
        message(f"tasmota/discovery/{mac}/sensors", {"sn": sensors_of(device), "ver": 1}, retain=True),
    ]


def readings(device: Device) -> list[dict[str, Any]]:
    return under("tele", device, [("STATE", state_of(device)), ("SENSOR", sensors_of(device))])


def power_report(device: Device) -> list[dict[str, Any]]:
    return under("stat", device, power(device, 1, "") or [])


def greet(request: Request) -> list[Reply]:
    device = request.device
    online = message(f"tele/{device.state['topic']}/LWT", "Online", retain=True)
    return [Reply(**each) for each in (online, *power_report(device), *readings(device), *discovery(device))]


def report_power(request: Request) -> list[Reply]:
    """Publishes a change that no command made, such as one by the plug's button."""
    device = request.device
    is_news = device.state["power"] != device.state["reported"]
    return publish(device, power_report(device) if is_news else [])


def rediscover(request: Request) -> list[Reply]:
    return publish(request.device, discovery(request.device))


def telemetry(request: Request) -> list[Reply]:
    return publish(request.device, readings(request.device))
