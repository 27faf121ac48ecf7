"""The OpenAPI description, made from the routes themselves."""

import inspect
import re
from importlib.metadata import version
from typing import Any

import msgspec

from .._engine.data import encode
from .._engine.faults import TLS
from .._format.protocols import installed
from . import shapes
from .feed import Feed
from .routing import Route

_ERRORS = {
    400: "The request is wrong, or can't be done.",
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is foreign, or the source is not offered.",
    404: "There is no such device or fault.",
    408: "The wait ran out of time.",
    409: "The edit would undo a change that the device has made.",
    413: "The body is too large.",
}


def _json(schema: Any) -> dict[str, Any]:
    return {"application/json": {"schema": _for_generators(schema)}}


def _for_generators(schema: Any) -> Any:
    """The same schema, spelled so that generators of types read it right.

    They take a property with a default for one that is always there, and an object that says nothing of its
    keys for an empty one.
    """
    if not isinstance(schema, dict):
        return [_for_generators(each) for each in schema] if isinstance(schema, list) else schema
    found = {
        key: _for_generators(value) for key, value in schema.items() if key not in ("default", "properties")
    }
    if "properties" in schema:
        found["properties"] = {name: _for_generators(each) for name, each in schema["properties"].items()}
    elif schema.get("type") == "object":
        found.setdefault("additionalProperties", True)
    if schema.get("default") not in (None, [], {}, ""):
        default = f"The default is {encode(schema['default']).decode()}."
        found["description"] = f"{schema.get('description', '')} {default}".strip()
    return found


def _body(route: Route, schema: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    needs_keys = components.get(schema.get("$ref", "").rpartition("/")[2], {}).get("required")
    return {"required": bool(needs_keys or route.method != "POST"), "content": _json(schema)}


def describe(routes: list[Route], has_token: bool) -> dict[str, Any]:
    kinds = [route.types.get(part) for route in routes for part in ("body", "query", "return")]
    used = list(dict.fromkeys([shapes.Error, *(k for k in kinds if k not in (None, type(None), Feed))]))
    found, components = msgspec.json.schema_components(used, ref_template="#/components/schemas/{name}")
    components["Fault"]["properties"]["kind"]["enum"] = sorted(
        {kind for each in (*installed().values(), TLS) for kind in each.faults}
    )
    schemas = dict(zip(used, found, strict=True))
    queries = {route.types["query"].__name__ for route in routes if "query" in route.types}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        operation = _operation(route, schemas, components)
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    paths["/api/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "fakelan control API", "version": version("fakelan")},
        "security": [{"token": []}] if has_token else [],
        "paths": paths,
        "components": {
            "schemas": {
                name: _for_generators(schema) for name, schema in components.items() if name not in queries
            },
            "responses": {
                str(status): {"description": text, "content": _json(schemas[shapes.Error])}
                for status, text in _ERRORS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[Any, Any], components: dict[str, Any]) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    types, answer = route.types, dict[str, Any](description="Done.")
    if types["return"] is Feed:
        answer["content"] = {"text/event-stream": {}}
    elif route.status != 204:
        answer["content"] = _json(schemas[types["return"]])
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    if "query" in types:
        fields = components[types["query"].__name__]["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    errors = [400, 401, 403]
    if "device" in types or types["return"] is Feed:
        errors.append(404)
    if route.path.endswith("/wait"):
        errors.append(408)
    if route.path.endswith("/edit"):
        errors.append(409)
    if "body" in types:
        errors.append(413)
    operation = {
        "operationId": route.handler.__name__,
        "summary": summary,
        "description": description,
        "parameters": parameters,
        "requestBody": "body" in types and _body(route, schemas[types["body"]], components),
        "responses": {
            str(route.status): answer,
            **{str(status): {"$ref": f"#/components/responses/{status}"} for status in errors},
        },
    }
    return {key: value for key, value in operation.items() if value}
