"""Random devices with a state, and random sessions with them. They misbehave on purpose, as firmware does."""

import copy
import json
from urllib.parse import urlencode
from xml.sax.saxutils import escape

NAMES = [
    "on",
    "bri",
    "name",
    "mode",
    "level",
    "color",
    "power",
    "value",
    "items",
    "a.b",
    "x y",
    "$type",
    "count",
]
TEXTS = ["", "auto", "on", "off", "7", "{{ 1 }}", "a&b<c>", "küche", "it's", 'say "hi"', "1.50", "true"]
STYLES = ["rest", "rpc", "query", "form", "xml", "line"]


class Device:
    """`exchange` gives (method, target, body, status, answer), and `pushes` what a listener was then sent."""

    def __init__(self, random):
        self.random = random
        self.style = random.choice(STYLES)
        is_flat = self.style not in ("rest", "rpc")
        names = random.sample(NAMES[:9] if is_flat else NAMES, random.randint(1, 5))
        self.kinds = {
            name: random.choice(["int", "bool", "text", *([] if is_flat else ["list", "map"])])
            for name in names
        }
        self.state = {name: self.value(name) for name in names}
        self.quirks = set(
            random.sample(
                ["clamp", "drift", "hand", "fail", "vanish", "echo", "late", "counter"], random.randint(0, 3)
            )
        )
        self.indent = random.choice([None, None, 2])
        self.items = {number: {"id": number, **self.state} for number in range(1, random.randint(1, 3))}
        self.push_style = random.choice(["none", "whole", "delta", "always"])
        self.calls, self.pending, self.pushes = 0, {}, []

    def value(self, name):
        number, choice = self.random.choice([0, 1, 2, 40, 255, 300]), self.random.choice
        options = {
            "int": number,
            "bool": choice([True, False]),
            "text": choice(TEXTS),
            "list": [number] * choice([0, 1, 3]),
        }
        return options.get(self.kinds[name], {"x": number, "y": choice([None, 0.5, "a"])})

    def patch(self):
        return {
            name: self.value(name)
            for name in self.random.sample(list(self.kinds), self.random.randint(1, len(self.kinds)))
        }

    def exchange(self):
        before, chance = copy.deepcopy(self.state), self.random.random
        self.calls += 1
        self.state |= self.pending
        self.pending = {}
        if "drift" in self.quirks and chance() < 0.5:
            self.state["heat"] = self.random.randint(0, 3)
        if "hand" in self.quirks and chance() < 0.15:
            self.state |= self.patch()
        action = self.random.choice(["read"] * 4 + ["write"] * 3 + ["toggle", "item", "item", "item"])
        if action == "item" and self.style in ("rest", "rpc"):
            result = self.item()
        else:
            patch = self.patch() if action == "write" else {}
            status = 500 if "fail" in self.quirks and chance() < 0.2 else 200
            if status == 200:
                self.apply(action, patch)
            shows = action not in ("write", "toggle") or "echo" in self.quirks
            result = self.spell(
                action if action != "item" else "read", patch, status, self.state if shows else {"ok": 1}
            )
        changed = {key: value for key, value in self.state.items() if before.get(key, ...) != value}
        is_due = changed or (self.push_style == "always" and action == "write")
        body = {"event": "changed", "data": changed if self.push_style == "delta" else self.state}
        self.pushes = [json.dumps(body)] if is_due and self.push_style != "none" else []
        return result

    def apply(self, action, patch):
        if "clamp" in self.quirks:
            patch = {key: min(value, 100) if type(value) is int else value for key, value in patch.items()}
        (self.pending if "late" in self.quirks else self.state).update(patch)
        if action == "toggle":
            self.state |= {key: not value for key, value in self.state.items() if type(value) is bool}
        if patch and "counter" in self.quirks:
            self.state["rev"] = self.state.get("rev", 0) + 1
        if patch and "vanish" in self.quirks and len(self.state) > 1:
            self.state.pop(self.random.choice(list(self.state)))

    def item(self):
        verb, number, patch = (
            self.random.choice(["list", "list", "get", "add", "set", "remove"]),
            self.random.randint(1, 4),
            self.patch(),
        )
        status, answer = 200, {}
        if verb == "list":
            answer = list(self.items.values())
        elif verb == "add":
            number = max(self.items, default=0) + 1
            answer = self.items[number] = {"id": number, **patch}
        elif number not in self.items:
            status = 404
        elif verb == "remove":
            del self.items[number]
        else:
            answer = self.items[number] = self.items[number] | (patch if verb == "set" else {})
        patch = patch if verb in ("add", "set") else {}
        if self.style == "rpc":
            return self.call(
                f"thing.{verb}", patch | ({} if verb in ("list", "add") else {"id": number}), status, answer
            )
        method = {"add": "POST", "set": "PATCH", "remove": "DELETE"}.get(verb, "GET")
        target = "/things" if verb in ("list", "add") else f"/things/{number}"
        return (
            method,
            target,
            json.dumps(patch) if patch else "",
            status,
            json.dumps(answer, indent=self.indent),
        )

    def call(self, method, params, status, result):
        answer = {"id": self.calls, **({"result": result} if status == 200 else {"error": {"code": status}})}
        return (
            "POST",
            "/rpc",
            json.dumps({"id": self.calls, "method": method, "params": params}),
            200,
            json.dumps(answer),
        )

    def spell(self, action, patch, status, shown):
        verb = {"read": "GetState", "write": "SetState", "toggle": "Toggle"}[action]
        texts = [
            {k: v if type(v) is str else json.dumps(v) for k, v in each.items()} for each in (patch, shown)
        ]
        if self.style == "rpc":
            return self.call(verb, patch, status, shown)
        if self.style == "xml":
            sent, answer = ("".join(f"<{k}>{escape(v)}</{k}>" for k, v in each.items()) for each in texts)
            return (
                "POST",
                "/soap",
                f"<Envelope><Body><{verb}>{sent}</{verb}></Body></Envelope>",
                status,
                f"<r>{answer}</r>",
            )
        if self.style == "line":
            words = " ".join([verb, *(f'{key} "{value}"' for key, value in texts[0].items())])
            return (
                "POST",
                "/line",
                words,
                status,
                "".join(f"{key}: {value}\n" for key, value in texts[1].items()),
            )
        answer = json.dumps(shown, indent=self.indent)
        if action != "write":
            return "GET", "/state" if action == "read" else "/toggle", "", status, answer
        if self.style == "query":
            return "GET", f"/set?{urlencode(texts[0])}", "", status, answer
        return (
            "PUT",
            "/state",
            urlencode(texts[0]) if self.style == "form" else json.dumps(patch),
            status,
            answer,
        )
