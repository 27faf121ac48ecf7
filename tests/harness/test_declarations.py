import asyncio

import jsonschema
import pytest
from pydantic import BaseModel, SecretStr

from fakelan import WaitTimeout
from fakelan_harness import (
    Action,
    Actuator,
    Plugin,
    PluginError,
    PluginFailure,
    PluginTestHost,
    Secret,
    Sensor,
    Token,
)

NO_FIELDS = {"type": "object", "properties": {}}


def made(base, **members):
    return type(f"My{base.__name__}", (base,), members)


def run(*args):
    pass


@pytest.mark.parametrize(
    ("members", "error"),
    [
        ({"sensors": [made(Sensor)]}, "the sensor MySensor needs an id"),
        ({"actuators": [made(Actuator, run=run)]}, "the actuator MyActuator needs an id"),
        ({"actions": [made(Action, run=run)]}, "the action MyAction needs an id"),
        ({"sensors": [made(Sensor, id="a")] * 2}, "two sensors with the id 'a'"),
        ({"actuators": [made(Actuator, id="a", run=run)] * 2}, "two actuators with the id 'a'"),
        ({"actions": [made(Action, id="a", run=run)] * 2}, "two actions with the id 'a'"),
        ({"sensors": [made(Actuator, id="a")]}, "MyPlugin.sensors takes Sensor classes"),
        ({"actuators": [made(Actuator, id="a")]}, "needs a run method"),
        ({"actuators": [made(Actuator, id="a", concurrency="all")]}, "one of queue, latest, not 'all'"),
        ({"sensors": [made(Sensor, id="a", value_type="int")]}, "MySensor.value_type is one of any, "),
        ({"Config": dict}, "MyPlugin.Config must be a subclass of pydantic's BaseModel"),
        ({"discoverable": ["host"]}, "names 'host', which is no config field"),
        ({"watches": {"label": ""}}, "1 to 100 characters"),
        ({"watches": {"label": "x" * 101}}, "1 to 100 characters"),
    ],
)
async def test_bad_declarations_are_refused(members, error):
    with pytest.raises(PluginError, match=error):
        PluginTestHost.describe(made(Plugin, **members))
    with pytest.raises(PluginError, match=error):
        await PluginTestHost.start(made(Plugin, **members))


def test_describe_has_only_what_is_declared():
    assert PluginTestHost.describe(Plugin) == {"config": NO_FIELDS, "sensors": [], "actuators": []}


def test_describe_everything():
    class Params(BaseModel):
        path: str

    plugin = made(
        Plugin,
        Config=Params,
        sensors=[made(Sensor, id="a", Params=Params)],
        actuators=[made(Actuator, id="a", label="A", description="Does a", accepts="boolean", run=run)],
        actions=[made(Action, id="a", run=run)],
        watches={"label": "Lights"},
        panel_push=True,
        discoverable=["path"],
        test_connection=classmethod(run),
    )
    described = PluginTestHost.describe(plugin)
    schema = Params.model_json_schema()
    assert described == {
        "config": schema,
        "sensors": [{"id": "a", "label": "a", "params": schema, "value_type": "any"}],
        "actuators": [
            {"id": "a", "label": "A", "description": "Does a", "params": NO_FIELDS, "value_type": "boolean"}
        ],
        "actions": [{"id": "a", "label": "a", "input": NO_FIELDS}],
        "watches": {"label": "Lights"},
        "testable": True,
        "panel_push": True,
        "discoverable": ["path"],
    }
    jsonschema.Draft202012Validator.check_schema(described["config"])


async def test_secrets_are_write_only_at_the_top_level_and_logs_are_not_redacted(start_host):
    class Inner(BaseModel):
        password: Secret

    class Config(BaseModel):
        password: Secret
        optional: Secret | None = None
        pydantics: SecretStr = SecretStr("")
        token: Token = ""
        spare: Token | None = None
        inner: Inner | None = None

    plugin = made(Plugin, Config=Config, start=lambda self: self.log.info(self.config.password))
    schema = PluginTestHost.describe(plugin)["config"]
    hidden = [name for name, field in schema["properties"].items() if field.get("writeOnly")]
    assert hidden == ["password", "optional", "pydantics"]
    assert schema["properties"]["token"]["format"] == schema["properties"]["spare"]["format"] == "token"
    assert "writeOnly" not in schema["$defs"]["Inner"]["properties"]["password"]
    assert (await start_host(plugin, {"password": "hunter2"})).logs[0]["message"] == "hunter2"


class Testable(Plugin):
    __test__ = False
    discoverable = ["host"]

    class Config(BaseModel):
        host: str
        port: int = 80

    def __init__(self):
        raise AssertionError("never built")

    @classmethod
    async def test_connection(cls, config):
        match config.host:
            case "down":
                raise OSError("refused")
            case "hangs":
                await asyncio.Event().wait()
            case "leaks":
                asyncio.get_running_loop().call_later(5, print)
            case "up":
                return f"found {config.host}:{config.port}"

    @classmethod
    def discover(cls, field, config):
        return config["found"]


async def test_connection_test():
    assert await PluginTestHost.test_connection(Testable, {"host": "up"}) == "found up:80"
    assert await PluginTestHost.test_connection(Testable, {"host": "quiet"}) is None


@pytest.mark.parametrize(
    ("plugin", "config", "kind", "error"),
    [
        (Plugin, {}, PluginError, "Plugin has no connection test"),
        (Testable, {}, PluginError, "^invalid config: host"),
        (Testable, {"host": "down"}, PluginError, "^refused$"),
        (Testable, {"host": "leaks"}, PluginFailure, "left behind a timer"),
    ],
)
async def test_connection_test_refusals(plugin, config, kind, error):
    with pytest.raises(kind, match=error):
        await PluginTestHost.test_connection(plugin, config)


async def test_a_connection_test_that_hangs_is_cut_off():
    with pytest.raises(WaitTimeout, match="within 200 ms"):
        await PluginTestHost.test_connection(Testable, {"host": "hangs"}, timeout=0.2)


async def test_discover_trims_its_entries_and_does_not_validate_config():
    found = [
        {"label": "l" * 201, "value": "v" * 2000, "detail": "d" * 501, "other": 1},
        {"label": 1, "value": "v"},
        {"label": "l", "value": None},
        {"label": "l", "value": "v" * 2001},
        "text",
        *({"label": "l", "value": str(n)} for n in range(200)),
    ]
    first, *rest = await PluginTestHost.discover(Testable, "host", {"found": found})
    assert first == {"label": "l" * 200, "value": "v" * 2000, "detail": "d" * 500}
    assert rest == found[5:104]


@pytest.mark.parametrize(
    ("plugin", "field", "error"),
    [
        (Plugin, "host", "Plugin has no discover method"),
        (Testable, "port", "'port' is not in Testable.discoverable"),
        (Testable, "host", "must return a list, not dict"),
    ],
)
async def test_discover_refusals(plugin, field, error):
    with pytest.raises(PluginError, match=error):
        await PluginTestHost.discover(plugin, field, {"found": {}})
