"""mypy and pyright accept a user's test that is right, and catch each wrong argument."""

import re
import subprocess
import sys
from typing import get_args

import pytest

import fakelan
from fakelan import _table
from fakelan._engine.faults import TLS
from fakelan._format.protocols import built_in
from support import needs

USER = """
import asyncio
import re
from datetime import timedelta

import fakelan


def handler(request: fakelan.Request) -> fakelan.Reply:
    request.device.offline()
    request.device.ofline()  # wrong
    return fakelan.Reply(json=request.query["a"], status=503)


def test_sync(lan: fakelan.Lan) -> None:
    plug = lan.add("wled", real_ports={"http": [80, 81]})
    rule: fakelan.RuleBuilder = plug.on("GET /a", query={"a": re.compile("x")}, times=1)
    rule.reply(json={}, status=503, headers={"A": "b"}, delay=timedelta(seconds=1)).call(handler)
    rule.reply(jsn={})  # wrong
    rule.reply(status="503")  # wrong
    fakelan.Reply(jsn={})  # wrong
    plug.on(heders={})  # wrong
    plug.on(json={"on": True}, strict="json")
    plug.fault("reset", times=2, when="GET /a")
    plug.fault("rest")  # wrong
    plug.fault("delay", second=1)  # wrong
    plug.push(txt="a")  # wrong
    journal: fakelan.Journal = plug.journal
    journal.find(kind="refused")
    journal.find(kind="refuse")  # wrong
    message: fakelan.Message | None = plug.wait_for("GET /a").request
    plug.wait_for("GET /a").requests  # wrong
    count: int = plug.wait_for_subscriber()
    tls: fakelan.Tls = plug.tls
    port: int = lan.mdns[1] + fakelan.discover("_a._tcp")[0].port
    lan.mdsn  # wrong
    print(message, count, tls, port)


async def test_async(lan: fakelan.Lan) -> None:
    plug = lan.add()
    entry: fakelan.Entry = await plug.wait_for("GET /a")
    text: str = await plug.wait_for("GET /a")  # wrong
    task = asyncio.create_task(plug.wait_for("GET /a"))
    services: list[fakelan.Service] = await fakelan.discover("_a._tcp")
    print(entry, text, (await task).time, services)
"""


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_exactly_the_wrong_lines_are_errors(checker, tmp_path):
    (tmp_path / "user.py").write_text(USER)
    command = [sys.executable, "-m", "mypy", "--strict"]
    if checker == "pyright":
        command = [needs.tool("pyright"), "--pythonpath", sys.executable]
    output = subprocess.run([*command, "user.py"], cwd=tmp_path, capture_output=True, text=True).stdout
    found = {int(line) for line in re.findall(r"user\.py:(\d+)(?::\d+ -|:) error", output)}
    assert found == {n for n, line in enumerate(USER.split("\n"), 1) if line.endswith("# wrong")}, output


def test_the_types_have_every_key_and_fault_of_the_built_in_protocols():
    protocols = list(built_in().including(_table.ON_USE).values())
    assert set(get_args(_table.FaultName)) == {kind for each in [*protocols, TLS] for kind in each.faults}
    assert set(_table.WhenKeys.__annotations__) == {key for each in protocols for key in each.when_keys} - {
        "request"
    }
    replies = {key for each in protocols for key in each.reply_keys} - {"headers", "close"}
    assert set(_table.ReplyKeys.__annotations__) == replies
    assert all(getattr(fakelan, name) for name in fakelan.__all__)
