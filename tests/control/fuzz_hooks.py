"""Loaded by schemathesis: aims its requests at a device that exists, and keeps them from waiting."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.operation.label == "DELETE /api/devices/{name}":
        if case.path_parameters.get("name") == "plug":
            case.path_parameters["name"] = "another"
    elif "name" in (case.path_parameters or {}):
        case.path_parameters["name"] = "plug"
    if case.path.endswith("/wait"):
        if not isinstance(case.body, dict):
            case.body, case.media_type = {}, "application/json"
        if type(case.body.get("timeout", 5)) in (int, float):
            case.body["timeout"] = min(0, case.body.get("timeout", 5))
