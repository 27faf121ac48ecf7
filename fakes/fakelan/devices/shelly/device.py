"""Shelly's RPC methods. Each takes the same arguments in a frame, in a JSON body or in a query."""

import asyncio
import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

from fakelan import Device, Reply, Request

NONCE = 1_700_000_000
INVALID, NOT_FOUND, EXHAUSTED, FAILED_PRECONDITION = -103, -105, -108, -109
REQUIRED: Any = object()

# The events of each kind of component. The first two are for its state turning off and on.
EVENTS = {
    "switch": ["off", "on"],
    "input": ["toggle_off", "toggle_on", *(f"button_{n}push" for n in ("", "long", "double", "triple"))],
}
# The arguments of a webhook that may be left out, with their types and defaults.
HOOK_OPTIONS: dict[str, tuple[Any, Any]] = {
    "enable": (bool, False),
    "name": (str, None),
    "ssl_ca": (str, None),
    "condition": (str, None),
    "repeat_period": (int | float, 0),
}
CHOICES = {
    "switch.in_mode": ["momentary", "follow", "flip", "detached", "cycle", "activate"],
    "switch.initial_state": ["off", "on", "restore_last", "match_input"],
    "input.type": ["switch", "button", "analog", "count"],
}


class Refusal(Exception):
    """An RPC error: its code and its message."""


class Call:
    """One call of a method, with its arguments."""

    def __init__(self, request: Request, method: str, arguments: Any) -> None:
        self.device, self.state = request.device, request.device.state
        self.source = "WS_in" if request.protocol == "websocket" else "HTTP_in"
        self.kind = method.partition(".")[0]
        self.arguments = arguments if isinstance(arguments, dict) else {}

    def take(self, name: str, kind: Any = object, default: Any = REQUIRED) -> Any:
        value = self.arguments.get(name)
        if value is None and default is not REQUIRED:
            return default
        is_flag_for_number = isinstance(value, bool) and kind not in (bool, object)
        if name not in self.arguments or not isinstance(value, kind) or is_flag_for_number:
            raise Refusal(INVALID, f"Missing or invalid argument '{name}'!")
        return value

    def component(self) -> str:
        """Its key in `config` and `status`, such as "sys" or "switch:0"."""
        if self.kind in self.state["config"]:
            return self.kind
        if (key := f"{self.kind}:{self.take('id', int)}") not in self.state["config"]:
            raise Refusal(NOT_FOUND, f"Argument 'id', value {self.arguments['id']} not found!")
        return key

    def revision(self, counter: str) -> int:
        return int(self.state["status"]["sys"].get(counter, 0))

    def revise(self, counter: str) -> int:
        self.state["status"]["sys"][counter] = self.revision(counter) + 1
        return self.revision(counter)


def answer(request: Request) -> Reply | None:
    """Answers a frame with a frame, and /rpc/METHOD with the bare result. None if there is no such method."""
    if is_frame := request.path == "/rpc" and isinstance(request.json, dict):
        method, arguments = str(request.json.get("method")), request.json.get("params")
    else:
        method = "Shelly.GetDeviceInfo" if request.path == "/shelly" else request.path.removeprefix("/rpc/")
        arguments = request.json or {name: from_query(text) for name, text in request.query.items()}
    method = method.lower()  # the firmware ignores case: clients send both Wifi.Scan and WiFi.Scan
    call = Call(request, method, arguments)
    if (function := {name.lower(): each for name, each in methods(call).items()}.get(method)) is None:
        return None
    try:
        outcome = {"result": function(call)}
    except Refusal as refusal:
        outcome = {"error": dict(zip(("code", "message"), refusal.args, strict=True))}
    if is_frame:
        return frame(request, outcome)
    return Reply(json=outcome["result"]) if "result" in outcome else Reply(status=500, json=outcome["error"])


def from_query(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return text


def frame(request: Request, outcome: dict[str, Any]) -> Reply:
    own, sent = request.device.state["info"]["id"], request.json
    return Reply(json={"id": sent.get("id"), "src": own, "dst": sent.get("src"), **outcome})


def admit(request: Request) -> Reply | None:
    """Challenges a frame that does not prove the password. None leaves it to the next rule."""
    state, sent = request.device.state, request.json
    if not isinstance(sent, dict):
        return None
    password, realm, auth = state["password"], state["info"]["id"], sent.get("auth")
    if password is None or (isinstance(auth, dict) and is_proof(auth, realm, password)):
        if "src" in sent:
            request.connection["src"] = sent["src"]  # whom notifications on this socket are for
        return None
    if sent.get("method") == "Shelly.GetDeviceInfo":
        return None
    challenge = {"auth_type": "digest", "nonce": NONCE, "nc": 1, "realm": realm, "algorithm": "SHA-256"}
    return frame(request, {"error": {"code": 401, "message": json.dumps(challenge)}})


def is_proof(auth: dict[str, Any], realm: str, password: str) -> bool:
    secret, target = digest("admin", realm, password), digest("dummy_method", "dummy_uri")
    expected = digest(secret, NONCE, auth.get("nc", 1), auth.get("cnonce"), "auth", target)
    return bool(auth.get("response") == expected)


def digest(*parts: object) -> str:
    return sha256(":".join(map(str, parts)).encode()).hexdigest()


def device_info(call: Call) -> Any:
    info, is_locked = call.state["info"], call.state["password"] is not None
    return info | {"auth_en": is_locked, "auth_domain": info["id"] if is_locked else None}


def status(call: Call) -> Any:
    found = call.state["status"].copy()
    found["sys"]["uptime"] += int(call.device.uptime - call.state["restart"]["at"])
    found["sys"]["unixtime"] = int(call.device.clock.now())
    return found


def without_passwords(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {name: without_passwords(value) for name, value in config.items() if name != "pass"}


def components(call: Call) -> Any:
    config, now = without_passwords(call.state["config"]), status(call)
    found = call.state["components"]["components"].copy()
    if not call.take("dynamic_only", bool, False):
        found = [{"key": key, "status": now.get(key, {}), "config": config[key]} for key in config] + found
    keys, parts = call.take("keys", list, None), call.take("include", list, ["status", "config"])
    found = [each for each in found if keys is None or each["key"] in keys]
    offset = call.take("offset", int, 0)
    page = [{name: each[name] for name in each if name in ("key", *parts)} for each in found[offset:]]
    return {"components": page, "cfg_rev": now["sys"]["cfg_rev"], "offset": offset, "total": len(found)}


def reboot(call: Call) -> None:
    call.state["status"]["sys"].update(uptime=0, restart_required=False)
    call.state["restart"] = {"at": call.device.uptime, "count": call.state["restart"]["count"] + 1}


def set_config(call: Call) -> Any:
    key, config = call.component(), call.state["config"]
    config[key] = configured(config[key].copy(), call.take("config", dict), call.kind)
    config["sys"]["cfg_rev"] = call.revise("cfg_rev")
    return {"restart_required": False}


def configured(old: Any, new: Any, path: str) -> Any:
    """`new` laid over `old`. A flag stays a flag and a number a number, and null restores a text's default."""
    if isinstance(old, dict) and isinstance(new, dict):
        merged = old | {name: configured(old.get(name), new[name], f"{path}.{name}") for name in new}
        return merged | {"is_open": not new["pass"]} if "pass" in new and path.startswith("wifi.") else merged
    kinds = {float if type(value) is int else type(value) for value in (old, new) if value is not None}
    is_wrong_type = len(kinds) > 1 or (new is None and isinstance(old, dict | bool))
    if is_wrong_type or new not in CHOICES.get(path, [new]):
        raise Refusal(INVALID, f"Invalid argument '{path.partition('.')[2]}'!")
    return new


def switch(call: Call, on: bool | None = None) -> Any:
    """Sets the output or, with no `on`, toggles it."""
    key, seconds = call.component(), call.take("toggle_after", int | float, 0)
    was_on, config = call.state["status"][key]["output"], call.state["config"][key]
    on = not was_on if on is None else on
    timer = "auto_off" if on else "auto_on"
    set_output(call.device, key, on, call.source, seconds or (config.get(timer) and config[f"{timer}_delay"]))
    return {"was_on": was_on}


def set_output(device: Device, key: str, on: bool, source: str, flip_after: float = 0) -> None:
    old = device.state["status"][key]
    kept = {name: value for name, value in old.items() if not name.startswith("timer_")}
    timer = {"timer_started_at": device.clock.now(), "timer_duration": flip_after} if flip_after else {}
    device.state["status"][key] = kept | {"output": on, "source": source} | timer

    def flip() -> None:
        if (timer | {"output": on}).items() <= device.state["status"].get(key, {}).items():  # not cancelled
            set_output(device, key, not on, "timer")

    if timer:
        asyncio.get_running_loop().call_later(flip_after, flip)


def stored(call: Call) -> Any:
    """The item of the key-value store that a call names. If the call has an etag, it must be the item's."""
    if (key := call.take("key", str)) not in call.state["kvs"]:
        raise Refusal(NOT_FOUND, f"Argument 'key', value '{key}' not found!")
    item = call.state["kvs"][key]
    if call.take("etag", str, item["etag"]) != item["etag"]:
        raise Refusal(FAILED_PRECONDITION, "Precondition failed: the etag does not match!")
    return item


def kvs_set(call: Call) -> Any:
    key, value, store = call.take("key", str), call.take("value"), call.state["kvs"]
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    if not 0 < len(key) <= 42 or len(text) > 253:
        raise Refusal(INVALID, "A key has at most 42 characters, and a value 253!")
    if "etag" in call.arguments:
        stored(call)
    if key not in store and len(store) >= 50:
        raise Refusal(EXHAUSTED, "Resource exhausted: the store holds 50 keys!")
    store[key] = {"etag": digest(key, text), "value": value}
    return {"etag": store[key]["etag"], "rev": call.revise("kvs_rev")}


def kvs_delete(call: Call) -> Any:
    stored(call)
    del call.state["kvs"][call.arguments["key"]]
    return {"rev": call.revise("kvs_rev")}


def kvs_matching(call: Call) -> dict[str, Any]:
    patterns, store = re.split("[,|]", call.take("match", str, "*")), call.state["kvs"]
    return {key: item for key, item in store.items() if any(fnmatchcase(key, each) for each in patterns)}


def kvs_list(call: Call) -> Any:
    keys = {key: {"etag": item["etag"]} for key, item in kvs_matching(call).items()}
    return {"keys": keys, "rev": call.revision("kvs_rev")}


def kvs_get_many(call: Call) -> Any:
    items = [{"key": key, **item} for key, item in kvs_matching(call).items()]
    offset = call.take("offset", int, 0)
    return {"items": items[offset:], "offset": offset, "total": len(items)}


def hook_types(call: Call) -> dict[str, Any]:
    kinds = [kind for kind in EVENTS if f"{kind}:0" in call.state["config"]]
    return {f"{kind}.{event}": {} for kind in kinds for event in EVENTS[kind]}


def checked_hook(call: Call) -> dict[str, Any]:
    event, cid, urls = call.take("event", str), call.take("cid", int), call.take("urls", list)
    if event not in hook_types(call) or f"{event.partition('.')[0]}:{cid}" not in call.state["config"]:
        raise Refusal(INVALID, f"Invalid argument 'event': component {cid} has no {event}!")
    are_urls = all(type(url) is str and re.fullmatch("https?://.+", url) and len(url) <= 300 for url in urls)
    if not (are_urls and 1 <= len(urls) <= 5):
        raise Refusal(INVALID, "Invalid argument 'urls': 1 to 5 URLs of at most 300 characters!")
    options = {name: call.take(name, *how) for name, how in HOOK_OPTIONS.items()}
    return {"cid": cid, "event": event, "urls": urls, **options}


def named_hook(call: Call) -> Any:
    for hook in call.state["webhooks"]:
        if hook["id"] == call.take("id", int):
            return hook
    raise Refusal(NOT_FOUND, f"Argument 'id', value {call.take('id', int)} not found!")


def create_hook(call: Call) -> Any:
    hook, hooks = checked_hook(call), call.state["webhooks"]
    if len(hooks) >= 20:
        raise Refusal(EXHAUSTED, "Resource exhausted: the device holds 20 webhooks!")
    hooks.append({"id": max((each["id"] for each in hooks), default=0) + 1, **hook})
    return {"id": hooks[-1]["id"], "rev": call.revise("webhook_rev")}


def update_hook(call: Call) -> Any:
    hook = named_hook(call)
    call.arguments = hook | call.arguments
    hook.update(checked_hook(call))
    return {"rev": call.revise("webhook_rev")}


def delete_hooks(call: Call, *gone: Any) -> Any:
    call.state["webhooks"] = [hook for hook in call.state["webhooks"] if hook not in gone]
    return {"rev": call.revise("webhook_rev")}


def call_hooks(request: Request) -> list[Reply]:
    """Requests the URLs of the webhooks for `last_event`."""
    device, last = request.device, request.device.state["last_event"]
    kind, _, cid = last["component"].partition(":")
    if not (device.is_online and kind in EVENTS and isinstance(last["on"], bool)):
        return []
    event = f"{kind}.{EVENTS[kind][last['on']]}"
    for hook in device.state["webhooks"]:
        if hook["enable"] and (hook["event"], str(hook["cid"])) == (event, cid):
            for url in hook["urls"]:
                device.push(url, method="GET")
    return []


Method = Callable[[Call], Any]
METHODS: dict[str, Method] = {
    "Shelly.GetDeviceInfo": device_info,
    "Shelly.GetStatus": status,
    "Shelly.GetConfig": lambda call: without_passwords(call.state["config"]),
    "Shelly.GetComponents": components,
    "Shelly.ListMethods": lambda call: {"methods": list(methods(call))},
    "Shelly.CheckForUpdate": lambda call: call.state["status"]["sys"]["available_updates"],
    "Shelly.Update": lambda call: None,
    "Shelly.Reboot": reboot,
    "Switch.Set": lambda call: switch(call, call.take("on", bool)),
    "Switch.Toggle": switch,
    "KVS.Set": kvs_set,
    "KVS.Get": stored,
    "KVS.GetMany": kvs_get_many,
    "KVS.List": kvs_list,
    "KVS.Delete": kvs_delete,
    "Webhook.ListSupported": lambda call: {"types": hook_types(call)},
    "Webhook.List": lambda call: {"hooks": call.state["webhooks"], "rev": call.revision("webhook_rev")},
    "Webhook.Create": create_hook,
    "Webhook.Update": update_hook,
    "Webhook.Delete": lambda call: delete_hooks(call, named_hook(call)),
    "Webhook.DeleteAll": lambda call: delete_hooks(call, *call.state["webhooks"]),
    "Script.List": lambda call: {"scripts": []},
    "Wifi.Scan": lambda call: {"results": []},
}
OF_EACH_COMPONENT: dict[str, Method] = {
    "GetStatus": lambda call: status(call).get(call.component(), {}),
    "GetConfig": lambda call: without_passwords(call.state["config"][call.component()]),
    "SetConfig": set_config,
}


def methods(call: Call) -> dict[str, Method]:
    kinds = [key.partition(":")[0] for key in call.state["config"]]
    names = [kind.upper() if kind in ("ble", "mqtt", "knx") else kind.capitalize() for kind in kinds]
    return METHODS | {f"{name}.{verb}": each for name in names for verb, each in OF_EACH_COMPONENT.items()}
