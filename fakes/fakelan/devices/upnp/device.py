"""Checks an action's arguments against its service's description, as a UPnP stack does before it acts."""

import re
from functools import lru_cache
from xml.etree.ElementTree import Element, fromstring

from fakelan import Request

INVALID_ARGS, INVALID_VALUE = (402, "Invalid Args"), (600, "Argument Value Invalid")
OUT_OF_RANGE = (601, "Argument Value Out of Range")
FORMS = {"boolean": "(?i)0|1|true|false|yes|no", "ui[124]": r"\d{1,10}", "i[124]": r"[-+]?\d{1,10}"}
# The errors that a service has of its own for a value that is not in the description's list.
NOT_ALLOWED = {
    "Unit": (710, "Seek mode not supported"),
    "NewPlayMode": (712, "Play mode not supported"),
    "Speed": (717, "Play speed not supported"),
    "PresetName": (701, "Invalid Name"),
}


def check(request: Request) -> None:
    """Leaves the first error in the connection's state, for the rules that follow."""
    service, action = request.params["service"], request.params["action"]
    arguments = inputs(request.device.state[f"{service}_description"]).get(action, {})
    errors = (error_of(service, name, request.xml.get(name), arguments[name]) for name in arguments)
    request.connection["error"] = next(filter(None, errors), None)


def error_of(service: str, name: str, value: str | None, variable: Element) -> tuple[int, str] | None:
    kind = variable.findtext("{*}dataType", "")
    if value is None or any(re.fullmatch(key, kind) and not re.fullmatch(FORMS[key], value) for key in FORMS):
        return INVALID_ARGS
    if name == "InstanceID" and int(value):
        return 718 if service == "AVTransport" else 702, "Invalid InstanceID"
    if name == "ConnectionID" and int(value):
        return 706, "Invalid connection reference"
    if (allowed := [each.text for each in variable.iterfind(".//{*}allowedValue")]) and value not in allowed:
        return NOT_ALLOWED.get(name, INVALID_VALUE)
    low, high = variable.findtext(".//{*}minimum"), variable.findtext(".//{*}maximum")
    return OUT_OF_RANGE if low and high and not float(low) <= float(value) <= float(high) else None


@lru_cache
def inputs(description: str) -> dict[str | None, dict[str, Element]]:
    """Each action's input arguments, with the variables that describe them."""
    root = fromstring(description)
    variables = {each.findtext("{*}name"): each for each in root.iterfind(".//{*}stateVariable")}
    return {
        action.findtext("{*}name"): {
            each.findtext("{*}name", ""): variables.get(each.findtext("{*}relatedStateVariable"), each)
            for each in action.iterfind(".//{*}argument")
            if each.findtext("{*}direction") == "in"
        }
        for action in root.iterfind(".//{*}action")
    }
