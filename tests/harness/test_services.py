import math
import threading

import pytest

from fakelan import UsageError, WaitTimeout
from fakelan_harness import Plugin, PluginError, PluginFailure


@pytest.fixture
async def host(start_host):
    return await start_host(Plugin)


async def test_the_host_shows_the_last_status(host):
    assert (host.status, host.status_message) == ("running", None)
    await host.wait_for_status("running")
    degraded = host.wait_for_status("degraded")
    host.plugin.set_status("degraded", "x" * 10_001)
    assert await degraded == {"type": "status", "status": "degraded", "message": "x" * 10_000}
    assert host.status == "degraded"
    host.plugin.set_status("running")
    assert (host.status, host.status_message) == ("running", None)
    with pytest.raises(WaitTimeout):
        await host.wait_for_status("degraded", timeout=0.01)
    assert await host.wait_for("status", status="degraded")
    with pytest.raises(UsageError, match="not 'broken'"):
        host.plugin.set_status("broken")


async def test_the_store_keeps_json_copies_and_is_mirrored(host):
    store, value = host.plugin.store, {1: (2, 3), "list": []}
    store.set("key", value)
    store.set("gone", None)
    value["list"].append("changed")
    store.get("key")["list"].append("changed")
    assert store.keys() == ["key", "gone"]
    store.delete("gone")
    store.delete("gone")
    assert host.store == {"key": store.get("key")} == {"key": {"1": [2, 3], "list": []}}
    assert (store.get("gone"), store.get("gone", 5)) == (None, 5)
    assert host.sent[2:] == [
        {"type": "store.set", "key": "gone", "value": None},
        {"type": "store.delete", "key": "gone"},
    ]


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("", 1, "1 to 200 characters"),
        ("k" * 201, 1, "1 to 200 characters"),
        (1, 1, "1 to 200 characters"),
        ("k", {1}, "is not JSON"),
        ("k", math.nan, "is not JSON"),
        pytest.param("k", "x" * 1_048_575, "1048577 characters, over the limit", id="large"),
    ],
)
async def test_the_store_refuses(host, key, value, error):
    with pytest.raises(UsageError, match=error):
        host.plugin.store.set(key, value)
    assert host.store == {}


async def test_the_store_takes_its_limits(host):
    host.plugin.store.set("k" * 200, "é" * 1_048_574)
    assert len(host.store["k" * 200]) == 1_048_574


async def test_every_level_is_logged_with_a_copy_of_its_data(host):
    data = {"seen": [1]}
    for level in ("debug", "info", "warn", "error"):
        getattr(host.plugin.log, level)("text", data)
    data["seen"].append(2)
    assert host.logs == [
        {"type": "log", "level": level, "message": "text", "data": {"seen": [1]}}
        for level in ("debug", "info", "warn", "error")
    ]


async def test_long_logs_are_cut(host):
    host.plugin.log.info("x" * 10_001, "d" * 65_534)
    host.plugin.log.info("large", "d" * 65_535)
    assert (len(host.logs[0]["message"]), len(host.logs[0]["data"])) == (10_000, 65_534)
    assert host.logs[1]["data"] == "[data left out: 65537 characters, over the limit of 65536]"


@pytest.mark.parametrize("data", [lambda: 1, {"lock": threading.Lock()}])
async def test_data_that_cannot_leave_the_process_fails_the_test_even_if_caught(host, data):
    with pytest.raises(PluginError, match="a log message holds data that can't leave the process"):
        host.plugin.log.info("text", data)
    with pytest.raises(PluginFailure, match="can't leave the process"):
        await host.stop()


async def test_the_catalog_is_empty_by_default_and_its_shape_is_not_checked(host):
    assert await host.catalog() == []
    host.plugin.catalog = lambda: {"any": "thing"}
    assert await host.catalog() == {"any": "thing"}
    assert host.sent[-1] == {"type": "response", "request_id": 2, "ok": True, "result": {"any": "thing"}}


async def test_an_error_is_raised_with_its_text_clipped(host):
    def catalog():
        raise ValueError("e" * 10_001)

    host.plugin.catalog = catalog
    with pytest.raises(PluginError, match=r"^e{10000}$"):
        await host.catalog()
    assert host.sent[-1] == {"type": "response", "request_id": 1, "ok": False, "error": "e" * 10_000}


@pytest.mark.parametrize(
    ("catalog", "error"),
    [(lambda: [b"bytes"], "the answer is not JSON"), (lambda: "x" * 2**24, "over the limit of 16 MiB")],
)
async def test_a_bad_answer_fails_its_request(host, catalog, error):
    host.plugin.catalog = catalog
    with pytest.raises(PluginError, match=error):
        await host.catalog()


async def test_sent_keeps_its_own_copy_of_answers_and_stored_values(start_host):
    host = await start_host(Plugin)
    (await host.catalog()).append("changed")
    host.plugin.store.set("key", [])
    host.store["key"].append("changed")
    assert (host.sent[1]["result"], host.sent[2]["value"]) == ([], [])


async def test_an_answer_may_be_16_mib(start_host):
    text = "x" * (16 * 1024 * 1024 - len('""'))
    host = await start_host(type("Sample", (Plugin,), {"catalog": lambda self: text}), timeout=30)
    assert len(await host.catalog()) == len(text)
