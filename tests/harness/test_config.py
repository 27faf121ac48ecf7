"""What a plugin starts with: a config with no stray key, and a store."""

import pytest
from pydantic import AliasChoices, BaseModel, Field, model_validator

from fakelan import UsageError
from fakelan_harness import Plugin, PluginError, Sensor


class Room(BaseModel):
    name: str = ""


class Power(Sensor):
    id = "power"
    Params = Room


class Meter(Plugin):
    class Config(BaseModel):
        interval: int = Field(60, validation_alias=AliasChoices("every", "period"))
        rooms: list[Room] = []
        floors: dict[str, Room] = {}

    sensors = [Power]


@pytest.mark.parametrize(
    ("config", "text"),
    [
        ({"evry": 1}, r"evry: unknown field \(did you mean every\?\)"),
        ({"interval": 1}, "interval: unknown field"),
        ({"rooms": [{}, {"nme": "hall"}]}, r"rooms\.1\.nme: unknown field"),
        ({"floors": {"top": {"nme": "hall"}}}, r"floors\.top\.nme: unknown field"),
    ],
)
async def test_a_key_that_nothing_reads_is_refused(start_host, config, text):
    with pytest.raises(PluginError, match=f"^invalid config: {text}"):
        await start_host(Meter, config)


async def test_params_are_held_to_the_same(start_host):
    host = await start_host(Meter, {"period": 5, "rooms": [{"name": "hall"}]})
    assert host.plugin.config.interval == 5
    with pytest.raises(PluginError, match="invalid params: nme"):
        await host.add_sensor("power", {"nme": "hall"})


class Lenient(Room, extra="ignore"):
    pass


class Migrating(Room):
    @model_validator(mode="before")
    @classmethod
    def rename(cls, data):
        return {"name": data["title"]}


@pytest.mark.parametrize(("model", "name"), [(Lenient, ""), (Migrating, "hall")])
async def test_a_model_may_take_other_keys_on_purpose(start_host, model, name):
    host = await start_host(type("Sample", (Plugin,), {"Config": model}), {"title": "hall"})
    assert host.plugin.config.name == name


async def test_a_second_run_finds_the_store_of_the_first(start_host):
    class Counter(Plugin):
        def start(self):
            self.store.set("runs", self.store.get("runs", 0) + 1)

    first = await start_host(Counter, store={"token": ["x"]})
    second = await start_host(Counter, store=first.store)
    assert (first.store, second.store) == ({"token": ["x"], "runs": 1}, {"token": ["x"], "runs": 2})
    assert [message["key"] for message in second.sent if message["type"] == "store.set"] == ["runs"]


async def test_a_store_that_is_not_json_is_refused(start_host):
    with pytest.raises(UsageError, match="store key 'token' is not JSON"):
        await start_host(Plugin, store={"token": b"x"})
