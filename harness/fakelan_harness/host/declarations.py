"""What can be known of a plugin without building it: its declarations, schemas and choices."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, PydanticUserError, ValidationError

from .._errors import PluginError
from ..plugin.classes import Action, Actuator, Capability, Plugin, Sensor
from ..plugin.messages import Message, present
from ..plugin.values import VALUE_TYPES
from .unknown_keys import unknown_keys

C = TypeVar("C", bound=Capability)


class _Nothing(BaseModel):
    pass  # the model where none is declared. A docstring would show in its schema


def model_of(owner: type, name: str) -> type[BaseModel]:
    model = getattr(owner, name, _Nothing)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise PluginError(f"{owner.__name__}.{name} must be a subclass of pydantic's BaseModel")
    return model


def validated(model: type[BaseModel], data: object, what: str) -> Any:
    """Fill defaults and validate. The error names each field and quotes no value, which may be secret."""
    try:
        result = model.model_validate(data)
    except ValidationError as error:
        faults = (": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"]])) for e in error.errors())
        raise PluginError(f"invalid {what}: {'; '.join(faults)}") from None
    if unknown := list(unknown_keys(result, data)):
        raise PluginError(f"invalid {what}: {'; '.join(unknown)}")
    return result


def declared(classes: Sequence[type[C]], id: str, kind: str) -> type[C]:
    for found in classes:
        if found.id == id:
            return found
    raise PluginError(f"unknown {kind} {id!r}; the plugin has: {', '.join(c.id for c in classes) or 'none'}")


def check(plugin: type[Plugin]) -> None:
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise PluginError(f"a host takes a subclass of Plugin, not {plugin!r}")
    kinds: dict[type[Any], Sequence[Any]]
    kinds = {Sensor: plugin.sensors, Actuator: plugin.actuators, Action: plugin.actions}
    for base, classes in kinds.items():
        kind, ids = base.__name__.lower(), set()
        for member in classes:
            if base not in getattr(member, "__mro__", ()):
                raise PluginError(f"{plugin.__name__}.{kind}s takes {base.__name__} classes, not {member!r}")
            _check_capability(member, kind)
            if member.id in ids:
                raise PluginError(f"{plugin.__name__} has two {kind}s with the id {member.id!r}")
            ids.add(member.id)
    fields = model_of(plugin, "Config").model_fields
    for name in plugin.discoverable:
        if name not in fields:
            raise PluginError(f"{plugin.__name__}.discoverable names {name!r}, which is no config field")
    if plugin.watches is not None:
        label = plugin.watches.get("label") if isinstance(plugin.watches, Mapping) else None
        if not isinstance(label, str) or not 1 <= len(label) <= 100:
            raise PluginError(f'{plugin.__name__}.watches must be {{"label": 1 to 100 characters}}')


def _check_capability(member: Any, kind: str) -> None:
    if not isinstance(member.id, str) or not member.id:
        raise PluginError(f"the {kind} {member.__name__} needs an id")
    model_of(member, "Input" if kind == "action" else "Params")
    settings: dict[str, dict[str, Sequence[str]]] = {
        "sensor": {"value_type": VALUE_TYPES},
        "actuator": {"accepts": VALUE_TYPES, "concurrency": ("queue", "latest")},
    }
    for name, allowed in settings.get(kind, {}).items():
        if (value := getattr(member, name)) not in allowed:
            raise PluginError(f"{member.__name__}.{name} is one of {', '.join(allowed)}, not {value!r}")
    if kind != "sensor" and member.run in (Actuator.run, Action.run):
        raise PluginError(f"the {kind} {member.__name__} needs a run method")


def describe(plugin: type[Plugin]) -> Message:
    check(plugin)

    def entry(member: type[Capability], **more: object) -> Message:
        label = member.label or member.id
        return present(id=member.id, label=label, description=member.description or None, **more)

    return present(
        config=_schema(plugin, "Config"),
        sensors=[entry(s, params=_schema(s, "Params"), value_type=s.value_type) for s in plugin.sensors],
        actuators=[entry(a, params=_schema(a, "Params"), value_type=a.accepts) for a in plugin.actuators],
        actions=[entry(action, input=_schema(action, "Input")) for action in plugin.actions] or None,
        watches=dict(plugin.watches) if plugin.watches else None,
        testable=hasattr(plugin, "test_connection") or None,
        panel_push=plugin.panel_push or None,
        discoverable=list(plugin.discoverable) or None,
    )


def _schema(owner: type, name: str) -> Message:
    try:
        schema = model_of(owner, name).model_json_schema()
    except PydanticUserError as error:
        raise PluginError(f"{owner.__name__}.{name} has no JSON Schema: {error.message}") from None
    if schema.keys() == {"properties", "title", "type"} and not schema["properties"]:
        del schema["title"]
    marks = [  # pydantic puts an optional field's inside its anyOf, where a host would not look
        (field, key, mark)
        for field in schema.get("properties", {}).values()
        for key, mark in (("writeOnly", True), ("format", "token"))
        if any(option.get(key) == mark for option in (field, *field.get("anyOf", ())))
    ]
    _unmark(schema)
    for field, key, mark in marks:
        field[key] = mark
    return schema


def _unmark(node: object) -> None:
    """Take `writeOnly` off at every depth. A host hides only top-level fields, so no other may claim it."""
    if isinstance(node, dict) and node.get("writeOnly") is True:
        del node["writeOnly"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _unmark(child)
