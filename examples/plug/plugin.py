"""The plugin: polls the plug's meter, follows its relay over a WebSocket, and hears its button by webhook."""

import asyncio

import aiohttp
from pydantic import BaseModel, Field

from fakelan_harness import Action, Actuator, Emitter, Plugin, Response, Sensor, Value, browse

TIMEOUT = aiohttp.ClientTimeout(total=10)
RECONNECT_SECONDS = 5
# No answer, or one that is not JSON or lacks what we need, such as a login page.
NO_GOOD_ANSWER = (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError)


class Reading(Sensor):
    """Emits the plugin's reading of the same id: the last one at once, and then each new one."""

    def start(self):
        self.listen(self.plugin.news, self.hear)
        if self.id in self.plugin.readings:
            self.emit(self.plugin.readings[self.id])

    def hear(self, name, value):
        if name == self.id:
            self.emit(value)


class Power(Reading):
    id, label, value_type = "power", "Power", "number"


class Relay(Reading):
    id, label, value_type = "relay", "Relay", "boolean"


class Button(Reading):
    id, label, value_type = "button", "Button", "string"


class Switch(Actuator):
    id, label, accepts, concurrency = "switch", "Switch", "boolean", "latest"

    async def run(self, value, command):
        await self.plugin.request("PUT", "/relay", json={"on": value.value})


class Refresh(Action):
    id, label = "refresh", "Read the meter"

    async def run(self, input):
        await self.plugin.poll()
        return self.plugin.faults.get("meter", "The meter was read")


class SmartPlug(Plugin):
    class Config(BaseModel):
        url: str = Field(pattern="^https?://")
        poll_seconds: float = Field(60, ge=1)

    sensors, actuators, actions = [Power, Relay, Button], [Switch], [Refresh]
    discoverable = ["url"]
    panel_push = True

    @classmethod
    async def discover(cls, field, config):
        return [
            {"label": found.name, "value": f"http://{address}:{found.port}", "detail": found.txt.get("model")}
            for found in await browse("_plug._tcp")
            for address in found.addresses[:1]
        ]

    @classmethod
    async def test_connection(cls, config):
        async with aiohttp.request(
            "GET", f"{config.url}/info", timeout=TIMEOUT, raise_for_status=True
        ) as reply:
            return "Found {model}, firmware {firmware}".format(**await reply.json())

    async def start(self):
        self.news = Emitter()
        self.readings = {}
        self.faults = {}
        # The plugin owns the session, the timer and the task, so all three end when it stops.
        self.session = await self.enter(aiohttp.ClientSession(self.config.url, timeout=TIMEOUT))
        self.route("POST", "/button", self.button_pressed)
        await self.poll()
        self.every(self.config.poll_seconds, self.poll)
        self.spawn(self.follow())

    async def request(self, method, path, **options):
        async with self.session.request(method, path, raise_for_status=True, **options) as reply:
            return await reply.json(content_type=None)

    async def poll(self):
        try:
            power = Value.number((await self.request("GET", "/meter"))["watts"])
        except NO_GOOD_ANSWER as error:
            self.set_fault("meter", f"The meter can't be read: {str(error) or 'timed out'}")
        else:
            self.set_fault("meter", None)
            self.publish("power", power)

    async def follow(self):
        while True:
            try:
                if self.webhook_url:  # each time, because the plug forgets it when it restarts
                    await self.request("PUT", "/webhook", json={"url": f"{self.webhook_url}/button"})
                async with self.session.ws_connect("/ws") as socket:
                    self.set_fault("push", None)
                    async for message in socket:
                        if message.type is aiohttp.WSMsgType.TEXT:
                            self.publish("relay", Value.boolean(message.json()["on"]))
            except NO_GOOD_ANSWER as error:
                self.log.debug("connecting failed", error)
            self.set_fault("push", "The plug is not connected")
            await asyncio.sleep(RECONNECT_SECONDS)

    def button_pressed(self, request):
        try:
            press = Value.string(request.json()["press"])
        except (ValueError, KeyError, TypeError):
            return Response(400, "expected JSON with a press")
        self.news.emit("button", press)  # an event, so a sensor that is added later must not see it
        return Response(204)

    def publish(self, name, value):
        self.readings[name] = value
        self.news.emit(name, value)
        self.panel_changed()

    def set_fault(self, part, text):
        if self.faults.get(part) == text:
            return
        if text:
            self.faults[part] = text
            self.log.warn(text)
        else:
            del self.faults[part]
        self.set_status("degraded" if self.faults else "running", next(iter(self.faults.values()), None))
        self.panel_changed()

    def catalog(self):
        entries = [
            {"kind": kind, "capability": capability.id, "params": {}, "label": capability.label}
            for kind, capabilities in (("sensor", self.sensors), ("actuator", self.actuators))
            for capability in capabilities
        ]
        return [{"label": "Plug", "entries": entries}]

    def panel(self):
        if self.faults:
            part = {"kind": "notice", "tone": "error", "text": next(iter(self.faults.values()))}
        else:
            part = {
                "kind": "tiles",
                "tiles": [{"label": "Power", "value": self.readings["power"].value, "unit": "W"}],
            }
        section = {"title": "Plug", "panel": part, "actions": [{"label": "Refresh", "action": "refresh"}]}
        return {"kind": "sections", "sections": [section]}
