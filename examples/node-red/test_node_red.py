"""Real Node-RED, with the flow in flows.json, and two fake Shellys. Run `npm install`, then `pytest`."""

from pathlib import Path

HERE = Path(__file__).parent
COMMAND = [HERE / "node_modules/.bin/node-red", "--userDir", ".", "--settings", "./settings.js", "flows.json"]
SETTINGS = "module.exports = { httpAdminRoot: false, httpNodeRoot: false, nodesDir: process.env.NODES }"


async def test_the_flow_polls_switches_and_gets_a_webhook(lan, clock, start_program, unused_tcp_port):
    relay = lan.add("shelly", state={"status": {"switch:0": {"output": False}}})
    # The Shelly node sets up webhooks only on a sensor, which it knows by its model.
    sensor = lan.add("shelly", name="sensor", state={"info": {"model": "SNSN-0024X"}})
    node_red = await start_program(
        COMMAND,
        env={"NODES": HERE / "node_modules/node-red-contrib-shelly", "WEBHOOK_PORT": unused_tcp_port},
        files={"settings.js": SETTINGS, "flows.json": HERE / "flows.json"},
        ready="Started flows",
    )

    await clock.advance(660)  # it polls each minute, and switches the relay on after ten and a half
    polled = [line.split()[-1] for line in node_red.output if "[debug:polled]" in line]
    assert polled == ["false"] * 10 + ["true"]
    assert relay.state["status"]["switch:0"]["output"]

    sensor.state["status"]["input:0"]["state"] = True
    assert (await node_red.wait_for("[debug:webhook]")).endswith("input.toggle_on")
