"""A hook that changes a file or starts a process by itself fails its test."""

import asyncio
import importlib
import os
import subprocess
import sys

import pytest

from fakelan_harness import HookChain, Plugin, PluginFailure, answer, hook
from fakelan_harness.plugin.owner import resolved


async def fire(act, stub=lambda event: answer(None)):
    class Guard(Plugin):
        @hook("tool.call")
        async def check(self, event, next):
            await resolved(act(self))
            return await next(event)

    async with HookChain(["tool.call"], ["fs.write"]) as chain:
        chain.on("tool.call", stub)
        chain.on("fs.write", stub)
        await chain.load(Guard)
        await chain.fire("tool.call")


@pytest.mark.parametrize(
    ("act", "text"),
    [
        (lambda path: path.write_text("x"), "changed the file .*notes"),
        (lambda path: asyncio.to_thread(path.touch), "changed the file .*notes"),
        (lambda path: path.mkdir(), "changed the file .*notes"),
        (lambda path: subprocess.run([sys.executable, "-Sc", ""]), "started the process .*python"),
        (lambda path: os.system("exit"), "started the process .*exit"),
    ],
)
async def test_a_side_effect_fails(tmp_path, act, text):
    with pytest.raises(PluginFailure, match=f"^Guard.check {text}.* by itself: call a host operation"):
        await fire(lambda plugin: act(tmp_path / "notes"))


async def test_reading_importing_and_the_stubs_own_writes_pass(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    async def act(plugin):
        (tmp_path / "imported_late.py").read_text()
        importlib.import_module("imported_late")
        await plugin.call("fs.write")

    await fire(act, lambda event: answer((tmp_path / "stubbed").write_text("x")))
    assert {path.name for path in tmp_path.iterdir()} == {"imported_late.py", "__pycache__", "stubbed"}
