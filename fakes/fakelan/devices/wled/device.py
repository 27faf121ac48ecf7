"""What WLED 0.15 does with a command. It refuses little: it skips a key or a value that it can't read."""

import re
from contextlib import suppress
from math import log
from random import Random
from typing import Any

from fakelan import Request

Json = dict[str, Any]

# The firmware has these many, of which the bundled files name only the first ten.
EFFECTS, PALETTES = 187, 71
NEW_SEGMENT = {
    **dict.fromkeys(["start", "stop", "spc", "of", "fx", "pal", "set", "si", "m12"], 0),
    **dict.fromkeys(["frz", "rev", "mi", "o1", "o2", "o3"], False),
    **dict.fromkeys(["sx", "ix", "c1", "c2"], 128),
    "on": True,
    "sel": True,
    "bri": 255,
    "cct": 127,
    "grp": 1,
    "c3": 16,
}
SEGMENT_LIMITS = {"c3": 31, "set": 3, "si": 3, "m12": 7}
STEP = re.compile(r"(?:(?P<low>\d+)~(?P<high>\d+))?(?:(?P<random>r)|(?P<wrap>w?)~(?P<sign>-?)(?P<size>\d*))")


def command(request: Request) -> None:
    """Changes the state, and leaves the reply to the rule."""
    state = request.device.state
    strip = Strip(state.copy())
    strip.obey(request.json)
    state.update(json=strip.document, presets=strip.presets, playlist=strip.playlist)


class Strip:
    """A working copy of the device's state."""

    def __init__(self, state: Json) -> None:
        self.document, self.presets, self.playlist = state["json"], state["presets"], state["playlist"]
        self.state, self.info = self.document["state"], self.document["info"]

    def obey(self, asked: Json, preset: int = 0) -> None:
        """Carry out a command. `preset` is the one that it is saved in, if any."""
        state, before = self.state, (self.state["on"], self.state["bri"])
        self.set_power(asked)
        self.set_options(asked)
        segments = self.addressed(asked.get("seg"))
        for number, change in segments:
            self.set_segment(number, change)
        if segments or before != (state["on"], state["bri"]):
            state["ps"] = -1
        if not preset and any(byte(change.get("fx"), 0) is not None for _, change in segments):
            self.stop_playlist()
        if not preset:
            self.manage_presets(asked)
        if entries := part(asked, "playlist").get("ps"):
            self.playlist = {
                **asked["playlist"],
                "ps": entries if isinstance(entries, list) else [],
                "step": -1,
            }
            state["pl"] = preset
        if self.playlist and (entries or asked.get("np") is True):
            self.advance()

    def set_power(self, asked: Json) -> None:
        """A brightness of 0 is "off": the strip reports its last brightness, and comes back at it."""
        state, was_on = self.state, self.state["on"]
        if (level := byte(asked.get("bri"), state["bri"] if was_on else 0)) is not None:
            state.update(on=level > 0, bri=level or state["bri"])
        if isinstance(asked.get("on"), bool) or was_on or not state["on"]:  # "t" with a brightness stays on
            state["on"] = flag(asked.get("on"), state["on"])
        for segment in state["seg"] if state["on"] != was_on else ():
            segment["frz"] = False

    def set_options(self, asked: Json) -> None:
        state, night, sync = self.state, self.state["nl"], self.state["udpn"]
        take(state, asked, "mainseg", "lor", "ledmap", "bs")
        state["transition"] = whole(asked.get("transition"), state["transition"])
        take(night, part(asked, "nl"), "on", "dur", "mode", "tbri")
        night["rem"] = night["dur"] * 60 if night["on"] else -1
        take(sync, part(asked, "udpn"), "send", "sgrp", "rgrp")
        if "rgrp" in part(asked, "udpn"):
            sync["recv"] = sync.get("rgrp") != 0
        if isinstance(enabled := part(asked, "AudioReactive").get("enabled"), bool):  # a usermod
            state["AudioReactive"] = {"on": enabled}

    def addressed(self, asked: Any) -> list[tuple[int, Json]]:
        """Each segment's id with its change. One object without an id is for all that are selected."""
        if isinstance(asked, dict) and "id" not in asked:
            return [(each["id"], asked) for each in self.state["seg"] if each.get("sel")]
        changes = asked if isinstance(asked, list) else [asked]
        return [
            (whole(each.get("id"), at), each) for at, each in enumerate(changes) if isinstance(each, dict)
        ]

    def set_segment(self, number: int, asked: Json) -> None:
        segments = self.state["seg"]
        segment = next((each for each in segments if each["id"] == number), None)
        if segment is None:
            if number >= self.info["leds"]["maxseg"] or not whole(asked.get("stop"), 0):
                return
            number = min(number, max((each["id"] + 1 for each in segments), default=0))  # no ids are skipped
            segment = {"id": number, **NEW_SEGMENT, "col": [[255, 160, 0], [0, 0, 0], [0, 0, 0]]}
            segments[:] = sorted([*segments, segment], key=lambda each: each["id"])
        for key in ("start", "stop", "grp", "on", "bri", "cct", "fx", "pal"):  # a test's own may be sparse
            segment.setdefault(key, NEW_SEGMENT[key])
        self.set_bounds(segment, asked)
        if segment["len"] <= 0:
            segments.remove(segment)
            self.state["mainseg"] = 0 if self.state["mainseg"] == number else self.state["mainseg"]
            return
        if (level := byte(asked.get("bri"), segment["bri"])) is not None:
            segment.update(on=level > 0, bri=level or segment["bri"])
        take(segment, asked, *segment.keys() - {"id", "start", "stop", "len", "of", "bri", "cct", "lc"})
        segment.update(
            {key: min(segment[key], most) for key, most in SEGMENT_LIMITS.items() if key in segment}
        )
        segment["grp"] = segment["grp"] or 1
        if isinstance(asked.get("i"), list):  # setting single LEDs stops the effect
            segment["frz"] = True
        self.set_look(segment, asked)

    def set_bounds(self, segment: Json, asked: Json) -> None:
        start, length = whole(asked.get("start"), segment["start"]), whole(asked.get("len"), 0)
        stop = whole(asked.get("stop"), start + length if length else segment["stop"])
        if isinstance(name := asked.get("n"), str) or (start, stop) != (segment["start"], segment["stop"]):
            stop = min(stop, self.info["leds"]["count"])
            segment.pop("n", None)
        if name and isinstance(name, str):
            segment["n"] = name
        segment.update(start=start, stop=stop, len=stop - start)
        if type(asked.get("of")) is int and stop > start:
            segment["of"] = asked["of"] % segment["len"]

    def set_look(self, segment: Json, asked: Json) -> None:
        if segment["fx"] >= max(EFFECTS, len(self.document["effects"])):
            segment["fx"] = 0
        palettes, custom = max(PALETTES, len(self.document["palettes"])), self.info.get("cpalcount", 0)
        if palettes <= segment["pal"] <= 255 - custom:
            segment["pal"] = 0
        warmth = whole(asked.get("cct"), segment["cct"])
        segment["cct"] = warmth if warmth < 256 else (min(max(warmth, 1900), 10091) - 1900) // 32  # kelvin
        for at, given in enumerate(asked["col"][:3] if isinstance(asked.get("col"), list) else ()):
            old = segment["col"][at] if at < len(segment.setdefault("col", [])) else [0, 0, 0]
            segment["col"][at : at + 1] = [
                [*colour(given, old), 0, 0, 0][: 4 if self.info["leds"].get("rgbw") else len(old)]
            ]

    def manage_presets(self, asked: Json) -> None:
        if 0 < (number := whole(asked.get("psave"), 0)) <= 250:
            name = asked["n"][:32] if isinstance(asked.get("n"), str) else f"Preset {number}"
            self.presets[str(number)] = self.saved(asked) | {"n": name}
        if 0 < (number := whole(asked.get("pdel"), 0)) <= 250:
            self.presets.pop(str(number), None)
        chosen = byte(asked.get("ps"), max(self.state["ps"], 0)) or 0
        if 0 < chosen <= 250 and chosen != self.state["ps"]:
            self.stop_playlist()
            self.apply(chosen)

    def saved(self, asked: Json) -> Json:
        """A preset: with `o` the command, or else the present look. `ib` adds the brightness, and `sb` the bounds."""
        if "o" in asked:
            return {key: asked[key] for key in asked if key not in ("o", "v", "time", "psave")}
        left_out = ["len"] if asked.get("sb") else ["len", "start", "stop"]
        chosen = [each for each in self.state["seg"] if each.get("sel") or not asked.get("sc")]
        segments = [{key: each[key] for key in each if key not in left_out} for each in chosen]
        if asked.get("sb") and not asked.get("sc"):
            by_id = {each["id"]: each for each in segments}
            segments = [by_id.get(number, {"stop": 0}) for number in range(self.info["leds"]["maxseg"])]
        keys = ["on", "bri", "transition", "mainseg"] if asked.get("ib") else ["mainseg"]
        return {key: self.state[key] for key in keys} | {"seg": segments}

    def apply(self, number: int, is_entry: bool = False) -> None:
        saved = self.presets.get(str(number))
        if saved and not (is_entry and "playlist" in saved):  # playlists don't nest
            self.obey(saved, number)
            self.state["ps"] = self.state["ps"] if "playlist" in saved else number

    def advance(self) -> None:
        """Go to the playlist's next entry or, after its last round, to its `end`."""
        playlist = self.playlist
        entries, rounds = playlist["ps"], whole(playlist.get("repeat"), 0)
        if not (entries and self.state["on"]):
            return
        playlist["step"] += 1
        if rounds and playlist["step"] >= rounds * len(entries):
            self.stop_playlist()
            self.apply(whole(playlist.get("end"), 0), is_entry=True)
        else:
            self.apply(whole(entries[playlist["step"] % len(entries)], 0), is_entry=True)

    def stop_playlist(self) -> None:
        self.playlist, self.state["pl"] = None, -1


def part(asked: Json, key: str) -> Json:
    return value if isinstance(value := asked.get(key), dict) else {}


def take(into: Json, asked: Json, *keys: str) -> None:
    """Copy each flag and number that `into` has a place for."""
    for key in keys:
        if isinstance(old := into.get(key), bool):
            into[key] = flag(asked.get(key), old)
        elif isinstance(old, int) and (new := byte(asked.get(key), old)) is not None:
            into[key] = new


def flag(given: Any, old: bool) -> bool:
    """A flag's new value. Text that starts with "t" toggles it, so even "true" does."""
    if isinstance(given, str) and given.startswith("t"):
        return not old
    return given if isinstance(given, bool) else old


def whole(given: Any, default: int) -> int:
    return given if type(given) is int and given >= 0 else default


def byte(given: Any, old: int) -> int | None:
    """A number, or a step from the old one such as "~-10". None if it is neither. What overflows is 0."""
    if isinstance(given, str) and 0 < len(given) <= 10:
        if step := STEP.fullmatch(given):
            return stepped(old, step)
        given = int(given) if given.isdecimal() else 0
    if type(given) is not int or given < 0:
        return None
    return given if given < 256 else 0


def stepped(old: int, step: re.Match[str]) -> int:
    low, high = sorted([min(int(step["low"] or 0), 255), min(int(step["high"] or 255), 255)])
    if step["random"]:
        return Random(old).randint(low, high)  # the same in each run
    size = int(step["sign"] + (step["size"] or "1"))
    if (step["wrap"] or not step["size"]) and (old >= high if size > 0 else old <= low and size < 0):
        return low if size > 0 else high
    return min(max(old + size, low), high)


def colour(given: Any, old: list[int]) -> list[int]:
    """A colour's channels, from a list, a mapping, RRGGBB or WWRRGGBB, or a temperature in kelvin."""
    if isinstance(given, list) and given:
        return [whole(each, 0) % 256 for each in given]
    if isinstance(given, dict):
        return [whole(given.get(name), was) % 256 for name, was in zip("rgbw", [*old, 0], strict=False)]
    if isinstance(given, str) and len(given) in (6, 8):
        with suppress(ValueError):
            return list(bytes.fromhex(given[-6:] + given[:-6]))
    if type(given) is int and given >= 0:
        return glow(given / 100) if given else [0, 0, 0]
    return old


def glow(heat: float) -> list[int]:
    """A black body's colour at so many hundred kelvin, by Tanner Helland's approximation."""
    if heat > 66:
        channels = [329.7 * (heat - 60) ** -0.1332, 288.12 * (heat - 60) ** -0.0755, 255]
    else:
        channels = [255, 99.47 * log(heat) - 161.12, 138.52 * log(heat - 10) - 305.04 if heat > 19 else 0]
    return [min(max(round(each), 0), 255) for each in channels]
