"""What data can't say about Kasa's protocol: its cipher, a request that batches calls, and what they change."""

import time
from hashlib import sha256
from itertools import accumulate
from operator import xor
from typing import Any

from fakelan import Reply, Request

Json = dict[str, Any]

KEY = 171
# A setter's argument, and the field of get_sysinfo that it writes.
SETTERS = {
    "set_relay_state": ("state", "relay_state"),
    "set_led_off": ("off", "led_off"),
    "set_dev_alias": ("alias", "alias"),
    "set_mac_addr": ("mac", "mac"),
}
ONLY_ACKNOWLEDGED = {"system.reboot", "time.set_time", "time.set_timezone"}


class Cipher:
    """Kasa's cipher: each byte is XORed with the encrypted byte before it."""

    def encode(self, plain: bytes) -> bytes:
        return bytes(accumulate(plain, xor, initial=KEY))[1:]

    def decode(self, data: bytes) -> bytes:
        return bytes(map(xor, data, bytes([KEY]) + data))


class Refusal(Exception):
    """The error of one call: its code and its message."""


def answer(request: Request) -> Reply:
    """Answers {module: {method: arguments}} in the same shape. What the plug lacks gets an error in its place."""
    answers: Json = {}
    for module, calls in request.json.items():
        if module not in request.device.state["modules"] or not isinstance(calls, dict):
            answers[module] = {"err_code": -1, "err_msg": "module not support"}
            continue
        answers[module] = {}
        for method, arguments in calls.items():
            try:
                answers[module][method] = {**call(request, module, method, arguments), "err_code": 0}
            except Refusal as refusal:
                answers[module][method] = dict(zip(("err_code", "err_msg"), refusal.args, strict=True))
    return Reply(json=answers)


def call(request: Request, module: str, method: str, arguments: Any) -> Json:
    state, now = request.device.state, request.device.clock.now()
    modules, name = state["modules"], f"{module}.{method}"
    info = modules["system"]["get_sysinfo"]
    if method in modules[module]:
        result: Json = modules[module][method].copy()
        if method == "get_sysinfo":
            result["on_time"] = int(now - state["switched_at"]) if info["relay_state"] else 0
        if method == "get_realtime" and not info["relay_state"]:
            result |= {key: 0 for key in result if key.startswith(("current", "power"))}
        return result
    if name == "time.get_time":
        return dict(zip(("year", "month", "mday", "hour", "min", "sec"), time.gmtime(now), strict=False))
    if "get_rules" in modules[module] and ("rule" in method or method == "set_overall_enable"):
        return edit_rules(modules[module]["get_rules"], module, method, arguments)
    if module == "system" and method in SETTERS:
        argument, field = SETTERS[method]
        info[field] = take(arguments, argument, type(info[field]))
    elif name not in ONLY_ACKNOWLEDGED:
        configure(modules, name, arguments)
    return {}


def take(arguments: Any, name: str, kind: Any) -> Any:
    if not isinstance(arguments, dict) or not isinstance(value := arguments.get(name), kind):
        raise Refusal(-3, "invalid argument")
    return int(value) if isinstance(value, bool) else value


def configure(modules: Json, name: str, arguments: Any) -> None:
    info = modules["system"]["get_sysinfo"]
    match name:
        case "system.set_dev_location":
            place = {key: take(arguments, key, int | float) for key in ("latitude", "longitude")}
            info.update({f"{key}_i": round(degrees * 10_000) for key, degrees in place.items()})
        case "system.reset":
            info.update(alias=f"TP-LINK_Smart Plug_{info['mac'].replace(':', '')[-4:]}", led_off=0)
            for module in modules.values():
                module.get("get_rules", {}).update(rule_list=[])
            for each in ("cnCloud.unbind", "emeter.erase_emeter_stat", "schedule.erase_runtime_stat"):
                if each.partition(".")[0] in modules:
                    configure(modules, each, {})
        case "netif.set_stainfo":
            take(arguments, "password", str)
            network = {"ssid": take(arguments, "ssid", str), "key_type": take(arguments, "key_type", int)}
            modules["netif"]["get_stainfo"] = network | {"rssi": info["rssi"]}
        case "cnCloud.bind":
            take(arguments, "password", str)
            modules["cnCloud"]["get_info"].update(binded=1, username=take(arguments, "username", str))
        case "cnCloud.unbind":
            modules["cnCloud"]["get_info"].update(binded=0, username="")
        case "cnCloud.set_server_url":
            modules["cnCloud"]["get_info"]["server"] = take(arguments, "server", str)
        case "emeter.erase_emeter_stat" | "schedule.erase_runtime_stat":
            module = modules[name.partition(".")[0]]
            module.update(get_daystat={"day_list": []}, get_monthstat={"month_list": []})
            module.get("get_realtime", {}).update(total_wh=0)
        case _:
            raise Refusal(-2, "member not support")


def edit_rules(table: Json, module: str, method: str, arguments: Any) -> Json:
    rules = table["rule_list"]
    if method == "set_overall_enable":
        table["enable"] = take(arguments, "enable", int)
    elif method == "delete_all_rules":
        rules.clear()
    elif method == "add_rule":
        take(arguments, "enable", int)
        if len(rules) >= (1 if module == "count_down" else 32):
            raise Refusal(-10, "table is full")
        rules.append(arguments | {"id": sha256(repr((rules, arguments)).encode()).hexdigest()[:32].upper()})
        return {"id": rules[-1]["id"]}
    elif method in ("edit_rule", "delete_rule"):
        ids = [rule["id"] for rule in rules]
        if take(arguments, "id", str) not in ids:
            raise Refusal(-14, "entry not exist")
        at = ids.index(arguments["id"])
        rules[at : at + 1] = [rules[at] | arguments] if method == "edit_rule" else []
    else:
        raise Refusal(-2, "member not support")
    return {}
