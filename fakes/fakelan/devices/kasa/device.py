"""What data can't say about Kasa's protocol: its cipher, and a request that batches several calls."""

import time
from itertools import accumulate
from operator import xor
from typing import Any

from fakelan import Reply, Request

KEY = 171

# A setter's argument, and the field of get_sysinfo that it writes.
SETTERS = {
    "set_relay_state": ("state", "relay_state"),
    "set_led_off": ("off", "led_off"),
    "set_dev_alias": ("alias", "alias"),
    "set_mac_addr": ("mac", "mac"),
}


class Cipher:
    """Each byte is XORed with the encrypted byte before it."""

    def encode(self, plain: bytes) -> bytes:
        return bytes(accumulate(plain, xor, initial=KEY))[1:]

    def decode(self, data: bytes) -> bytes:
        return bytes(map(xor, data, bytes([KEY]) + data))


def answer(request: Request) -> Reply:
    """Answers {module: {method: arguments}} in the same shape. What the plug lacks gets an error in its place."""
    modules, answers = request.device.state["modules"], {}
    for module, calls in request.json.items():
        if module in modules and isinstance(calls, dict):
            answers[module] = {method: call(request, module, method, calls[method]) for method in calls}
        else:
            answers[module] = error(-1, "module not support")
    return Reply(json=answers)


def call(request: Request, module: str, method: str, arguments: Any) -> dict[str, Any]:
    state, now = request.device.state, request.device.clock.now()
    modules = state["modules"]
    info, result = modules["system"]["get_sysinfo"], {}
    if method in modules[module]:
        result = modules[module][method].copy()
        if method == "get_sysinfo":
            result["on_time"] = int(now - state["switched_at"]) if info["relay_state"] else 0
        if method == "get_realtime" and not info["relay_state"]:
            result |= {name: 0 for name in result if name.startswith(("current", "power"))}
    elif module == "system" and method in SETTERS:
        argument, field = SETTERS[method]
        if not isinstance(arguments, dict) or not isinstance(arguments.get(argument), type(info[field])):
            return error(-3, "invalid argument")
        info[field] = arguments[argument]
    elif (module, method) == ("time", "get_time"):
        result = dict(zip(("year", "month", "mday", "hour", "min", "sec"), time.gmtime(now), strict=False))
    elif (module, method) == ("emeter", "erase_emeter_stat"):
        modules["emeter"]["get_realtime"]["total_wh"] = 0
    elif (module, method) not in {("system", "reboot"), ("time", "set_time"), ("time", "set_timezone")}:
        return error(-2, "member not support")
    return {**result, "err_code": 0}


def error(code: int, text: str) -> dict[str, Any]:
    return {"err_code": code, "err_msg": text}
