"""How a Hue bridge changes its resources, and how it shows the same lights and rooms in API v1."""

import colorsys
from collections.abc import Container, Iterator
from statistics import fmean
from typing import Any

from fakelan import Reply, Request

Json = dict[str, Any]

# What a command may hold. A pair is a range, of whole numbers if its ends are, and a set is a choice.
# A list holds what its items may be. A name that ends in "!" is required.
PERCENT, UNIT, MILLISECONDS = (0.0, 100.0), (0.0, 1.0), (0, 2**31)
DIRECTIONS, DIMMING = {"up", "down", "stop"}, {"brightness!": PERCENT}
SCHEMA: Json = {
    "on": {"on!": bool},
    "dimming": DIMMING,
    "dimming_delta": {"action!": DIRECTIONS, "brightness_delta": PERCENT},
    "color_temperature_delta": {"action!": DIRECTIONS, "mirek_delta": (0, 347)},
    "color": {"xy!": {"x!": UNIT, "y!": UNIT}},
    "dynamics": {"duration": MILLISECONDS, "speed": UNIT},
    "alert": {"action!": {"breathe"}},
    "effects": {"effect": str},
    "metadata": {"name": str},
    "enabled": bool,
    "recall": {
        "action": {"active", "dynamic_palette", "static", "activate", "deactivate"},
        "duration": MILLISECONDS,
        "dimming": DIMMING,
    },
}
LINK, ANY_WHITE = {"rid!": str, "rtype!": str}, {"color_temperature": {"mirek": (50, 1000)}}
SCHEMA |= {"children": [LINK], "actions": [{"target!": LINK, "action!": SCHEMA | ANY_WHITE}]}
READ_ONLY = {"id_v1", "owner", "services", "group", "status", "product_data", "bridge_id"}
LEAVES_NO_STATE = {"id", "type", "dynamics", "alert", "identify", "signaling", "recall"}
LOOK = ("on", "dimming", "color", "color_temperature")
# Each relative command: the feature and the value that it moves, and the name of its step.
DELTAS = {
    "dimming_delta": ("dimming", "brightness", "brightness_delta"),
    "color_temperature_delta": ("color_temperature", "mirek", "mirek_delta"),
}


class Bridge:
    """A working copy of the resources."""

    def __init__(self, request: Request) -> None:
        self.state = request.device.state
        self.by_id: dict[str, Json] = {each["id"]: each for each in self.state["resources"].copy()}

    def save(self) -> None:
        """Store the resources, after each grouped light has taken on the state of its lights."""
        for group in self.of_type("grouped_light"):
            if lights := self.lights_of(group):
                lit = [light for light in lights if light["on"]["on"]]
                levels = [light["dimming"]["brightness"] for light in lit if "dimming" in light]
                group["on"] = {"on": bool(lit)}
                if "dimming" in group:
                    group["dimming"]["brightness"] = round(fmean(levels or [0]), 2)
        self.state["resources"] = list(self.by_id.values())

    def of_type(self, *kinds: str) -> list[Json]:
        return [each for each in self.by_id.values() if each["type"] in kinds]

    def owner(self, resource: Json) -> Json:
        return self.by_id.get(resource.get("owner", {}).get("rid"), {})

    def lights_of(self, group: Json) -> list[Json]:
        """A group's lights. A zone lists its lights, a room the devices that own them, and the home has all."""
        owner, lights = self.owner(group), self.of_type("light")
        members = {child["rid"] for child in owner.get("children", ())}
        is_home = group.get("id_v1") == "/groups/0"
        return [each for each in lights if is_home or {each["id"], self.owner(each).get("id")} & members]

    def change(self, target: Json, asked: Json) -> None:
        if target["type"] == "grouped_light":
            for light in self.lights_of(target):
                set_features(light, asked)
            asked = picked(asked, ("on", "dimming"))
        elif "recall" in asked and target["type"] == "smart_scene":
            target["state"] = "active" if asked["recall"].get("action") == "activate" else "inactive"
        elif "recall" in asked and target["type"] == "scene":
            recall = asked["recall"]
            for entry in target.get("actions", ()):
                if light := self.by_id.get(entry["target"]["rid"], {}):
                    set_features(light, entry["action"] | picked(recall, LOOK))
            is_dynamic = recall.get("action") == "dynamic_palette"
            target.setdefault("status", {})["active"] = "dynamic_palette" if is_dynamic else "static"
        set_features(target, asked)

    def numbered(self, kind: str) -> dict[str, Json]:
        """The lights or the groups that API v1 has, by their number there. Group 0 is all lights."""
        home = {"id_v1": "/groups/0", "type": "grouped_light", "on": {"on": False}}
        found = self.of_type("light") if kind == "lights" else [home, *self.of_type("grouped_light")]
        return {each["id_v1"].rpartition("/")[2]: each for each in found if each.get("id_v1")}


def put(request: Request) -> Reply:
    """Changes one resource. A value that the API forbids is a 400, and a feature that it lacks a 207."""
    bridge, asked = Bridge(request), request.json
    target = bridge.by_id[request.params["id"]]
    lights = bridge.lights_of(target) if target["type"] == "grouped_light" else [target]
    limits = [153, 500, *(limit for light in lights for limit in mirek_range(light))]
    schema = SCHEMA | {"color_temperature": {"mirek": (min(limits), max(limits))}}
    if effects := target.get("effects", {}).get("effect_values"):
        schema["effects"] = {"effect": set(effects)}
    if refusal := check(request, schema):
        return refusal

    has = target.keys() - READ_ONLY | LEAVES_NO_STATE | {name for name in DELTAS if DELTAS[name][0] in target}
    if target["type"] == "grouped_light":
        has |= {*LOOK, *DELTAS}
    bridge.change(target, picked(asked, has))
    bridge.save()
    lacks = f"is not supported by resource {target['id']}"
    errors = [{"description": f"attribute (.{name}) {lacks}"} for name in asked if name not in has]
    data = [{"rid": target["id"], "rtype": target["type"]}]
    return Reply(status=207 if errors else 200, json={"errors": errors, "data": data})


def check(request: Request, schema: Json = SCHEMA) -> Reply | None:
    found = problems(request.json, schema, "#")
    errors = [{"description": f"error: 'json-schema validation', {each}"} for each in found]
    return Reply(status=400, json={"errors": errors, "data": []}) if errors else None


def problems(value: Any, schema: Any, path: str) -> Iterator[str]:
    keyword = None
    if isinstance(schema, dict) and isinstance(value, dict):
        for name, inner in schema.items():
            if (key := name.rstrip("!")) in value:
                yield from problems(value[key], inner, f"{path}/{key}")
            elif name.endswith("!"):
                keyword = "required"
    elif isinstance(schema, tuple) and type(value) in (int, type(schema[0])):
        keyword = "minimum" if value < schema[0] else "maximum" if value > schema[1] else None
    elif isinstance(schema, list) and isinstance(value, list):
        for at, item in enumerate(value):
            yield from problems(item, schema[0], f"{path}/{at}")
    elif isinstance(schema, set):
        keyword = None if isinstance(value, str) and value in schema else "enum"
    elif type(value) is not schema:
        keyword = "type"
    if keyword:
        yield f"keyword: '{keyword}', details: {{instanceRef: '{path}'}}"


def mirek_range(light: Json) -> tuple[int, int]:
    limits = light.get("color_temperature", {}).get("mirek_schema", {})
    return limits.get("mirek_minimum", 153), limits.get("mirek_maximum", 500)


def set_features(target: Json, asked: Json) -> None:
    """Sets the features that the resource has. A light reports whether it shows a white, and which effect runs."""
    asked = {name: asked[name] for name in asked if name not in LEAVES_NO_STATE}
    for name, (feature, key, step) in DELTAS.items():
        if (delta := asked.pop(name, None)) and target.get(feature, {}).get(key) is not None:
            sign = {"up": 1, "down": -1, "stop": 0}[delta["action"]]
            asked[feature] = {key: target[feature][key] + sign * delta.get(step, 0)}
    asked = picked(asked, target)
    if target["type"] == "light":
        if "dimming" in asked:
            lowest = target["dimming"].get("min_dim_level", 0)
            asked["dimming"] = {"brightness": min(max(asked["dimming"]["brightness"], lowest), 100)}
        if (mirek := asked.get("color_temperature", {}).get("mirek")) is not None:
            coolest, warmest = mirek_range(target)
            asked["color_temperature"] = {"mirek": min(max(mirek, coolest), warmest), "mirek_valid": True}
        elif "color" in asked and "color_temperature" in target:
            asked["color_temperature"] = {"mirek": None, "mirek_valid": False}
        if "effect" in asked.get("effects", {}):
            asked["effects"] = {"status": asked["effects"]["effect"]}
    target.update(merged(target, asked))


def picked(values: Json, names: Container[str]) -> Json:
    return {name: values[name] for name in values if name in names}


def merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: merged(old.get(name), new[name]) for name in new}
    return new


# API v1. It answers 200 whatever happens, with the errors in the body.
V1_SCHEMA: Json = {
    "on": bool,
    "bri": (0, 255),
    "bri_inc": (-254, 254),
    "ct": (0, 65535),
    "hue": (0, 65535),
    "sat": (0, 255),
    "alert": {"none", "select", "lselect"},
    "effect": {"none", "colorloop"},
    "transitiontime": (0, 65535),
}
# Between sRGB's channels and CIE's X, Y and Z.
TO_XYZ = [(0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)]
TO_RGB = [(3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570)]


def v1_error(number: int, address: str, description: str) -> Json:
    return {"error": {"type": number, "address": address, "description": description}}


def config(request: Request) -> Reply:
    return Reply(json=v1_config(Bridge(request)))


def v1_config(bridge: Bridge) -> Json:
    [own] = bridge.of_type("bridge")
    device, number = bridge.owner(own), own["bridge_id"]
    mac = number[:6] + number[-6:]  # the id is the MAC address around fffe
    *api, build = device["product_data"]["software_version"].split(".")
    return {
        "name": device["metadata"]["name"],
        "bridgeid": number.upper(),
        "mac": ":".join(mac[at : at + 2] for at in range(0, 12, 2)),
        "modelid": device["product_data"]["model_id"],
        "swversion": build,
        "apiversion": ".".join([*api[:2], "0"]),
        "factorynew": False,
        "replacesbridgeid": None,
    }


def v1_get(request: Request) -> Reply:
    bridge = Bridge(request)
    found: Any = {
        "config": v1_config(bridge),
        "lights": {number: v1_light(bridge, each) for number, each in bridge.numbered("lights").items()},
        "groups": {number: v1_group(bridge, each) for number, each in bridge.numbered("groups").items()},
        **{name: {} for name in ("scenes", "sensors", "rules", "schedules", "resourcelinks")},
    }
    if request.segments[4:5] != ["0"]:
        del found["groups"]["0"]  # it is there, and not listed
    for step in filter(None, request.segments[3:]):
        found = found.get(step)
    return v1_refusal(request, found) or Reply(json=found)


def v1_refusal(request: Request, found: Any) -> Reply | None:
    address = "/" + "/".join(request.segments[3:])
    if request.segments[2] != request.device.state["key"]:
        return Reply(json=[v1_error(1, address, "unauthorized user")])
    missing = v1_error(3, address, f"resource, {address}, not available")
    return Reply(json=[missing]) if found is None else None


def v1_state(light: Json) -> Json:
    state = {"on": light["on"]["on"], "alert": "none"}
    if "dimming" in light:
        state["bri"] = max(round(light["dimming"]["brightness"] * 2.54), 1)
    if point := light.get("color", {}).get("xy"):
        channels = times(TO_RGB, point["x"], point["y"], 1 - point["x"] - point["y"])
        hue, saturation, _ = colorsys.rgb_to_hsv(*(max(each, 0) for each in channels))
        state |= {"hue": round(hue * 65535), "sat": round(saturation * 254), "xy": [point["x"], point["y"]]}
        state |= {"effect": "none", "colormode": "xy"}
    if white := light.get("color_temperature"):
        state["ct"] = white["mirek"] or mirek_range(light)[0]
        state["colormode"] = "ct" if white["mirek"] else state.get("colormode", "ct")
    return state


def v1_light(bridge: Bridge, light: Json) -> Json:
    product, state = bridge.owner(light).get("product_data", {}), v1_state(light)
    kinds = {"xy": "Extended color light", "ct": "Color temperature light", "bri": "Dimmable light"}
    coolest, warmest = mirek_range(light)
    control: Json = {"ct": {"min": coolest, "max": warmest}} if "ct" in state else {}
    if "xy" in state:
        control["colorgamuttype"] = light["color"].get("gamut_type", "other")
    return {
        "name": light["metadata"]["name"],
        "type": next((kinds[key] for key in kinds if key in state), "On/Off plug-in unit"),
        "state": state | {"reachable": True},
        "uniqueid": light["id"],
        "modelid": product.get("model_id"),
        "manufacturername": product.get("manufacturer_name"),
        "productname": product.get("product_name"),
        "swversion": product.get("software_version"),
        "capabilities": {"certified": True, "control": control},
    }


def v1_group(bridge: Bridge, group: Json) -> Json:
    owner, lights = bridge.owner(group), bridge.lights_of(group)
    lit = [light["on"]["on"] for light in lights]
    return {
        "name": owner.get("metadata", {}).get("name", "Group 0"),
        "type": {"room": "Room", "zone": "Zone"}.get(owner.get("type", ""), "LightGroup"),
        "lights": [number for number, light in bridge.numbered("lights").items() if light in lights],
        "state": {"all_on": all(lit), "any_on": any(lit)},
        "action": v1_state(lights[0] if lights else group),
    }


def v1_put(request: Request) -> Reply:
    """Sets a light's state or a group's action. Each parameter succeeds or fails by itself."""
    bridge, asked, address = Bridge(request), request.json, "/" + "/".join(request.segments[3:])
    target: Any = bridge.numbered(request.segments[3]).get(request.segments[4])
    if refusal := v1_refusal(request, target):
        return refusal
    if not isinstance(asked, dict):
        return Reply(json=[v1_error(2, address, "body contains invalid json")])
    state, is_light = v1_state(target), target["type"] == "light"
    results, taken = [], {}
    for key, value in asked.items():
        at, feature = f"{address}/{key}", {"bri_inc": "bri", "transitiontime": "on"}.get(key, key)
        if key not in (*V1_SCHEMA, "xy") or (is_light and feature not in state):
            results.append(v1_error(6, at, f"parameter, {key}, not available"))
        elif not is_v1_value(key, value):
            results.append(v1_error(7, at, f"invalid value, {value}, for parameter, {key}"))
        elif is_light and feature not in ("on", "alert") and not (state["on"] or asked.get("on") is True):
            results.append(v1_error(201, at, f"parameter, {key}, is not modifiable. Device is set to off."))
        else:
            results.append({"success": {at: value}})
            taken[key] = value
    bridge.change(target, from_v1(taken, state))
    bridge.save()
    return Reply(json=results)


def is_v1_value(key: str, value: Any) -> bool:
    if key == "xy":
        is_pair = isinstance(value, list) and len(value) == 2
        return is_pair and not any(any(problems(each, UNIT, key)) for each in value)
    return not any(problems(value, V1_SCHEMA[key], key))


def from_v1(asked: Json, state: Json) -> Json:
    """The command of API v2 that does the same. Of several colours, xy wins over ct, and that over hue."""
    command: Json = {"on": {"on": asked["on"]}} if "on" in asked else {}
    if "bri" in asked or "bri_inc" in asked:
        level = asked.get("bri", state.get("bri", 0) + asked.get("bri_inc", 0))
        command["dimming"] = {"brightness": round(min(max(level, 1), 254) / 2.54, 2)}
    if "xy" in asked:
        command["color"] = {"xy": dict(zip("xy", asked["xy"], strict=True))}
    elif "ct" in asked:
        command["color_temperature"] = {"mirek": asked["ct"]}
    elif "hue" in asked or "sat" in asked:
        wanted = {"hue": 0, "sat": 254} | state | asked
        x, y, z = times(TO_XYZ, *colorsys.hsv_to_rgb(wanted["hue"] / 65535, min(wanted["sat"] / 254, 1), 1))
        command["color"] = {"xy": {"x": round(x / (x + y + z), 4), "y": round(y / (x + y + z), 4)}}
    return command


def times(matrix: list[tuple[float, float, float]], *vector: float) -> list[float]:
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]
