"""These tests need Home Assistant's own environment, which .ci/home-assistant makes.

Its integrations run as they are, with nothing mocked beyond what its test plugin mocks.
"""

import threading
from importlib.util import find_spec

import pytest

from support import needs

collect_ignore_glob = [] if find_spec("homeassistant") else ["test_*.py"]


@pytest.fixture(autouse=True)
def _isolated():
    needs.isolation()
    yield
    # Home Assistant's plugin checks for tasks, timers and threads too.
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fakelan")]


class Home:
    """Home Assistant as its user works it, on the test's clock."""

    def __init__(self, hass, clock, caplog):
        self.hass, self.clock, self._caplog = hass, clock, caplog

    async def start(self, component):
        """Set up a component that discovers devices, and give it time to."""
        from homeassistant.setup import async_setup_component

        assert await self.clock.run(async_setup_component(self.hass, component, {}))
        self.hass.bus.async_fire("homeassistant_start")
        self.hass.bus.async_fire("homeassistant_started")
        await self.clock.advance(10)

    async def accept(self, domain, *answers):
        """Answer the forms of the one device that was discovered. Gives its entry."""
        [flow] = self.hass.config_entries.flow.async_progress_by_handler(domain)
        return await self._finish(flow, answers or [{}])

    async def add(self, domain, *answers):
        """Add an integration by hand. Gives its entry."""
        flow = self.hass.config_entries.flow.async_init(domain, context={"source": "user"})
        return await self._finish(await self.clock.run(flow), answers)

    async def _finish(self, flow, answers):
        for answer in answers:
            flow = await self.clock.run(
                self.hass.config_entries.flow.async_configure(flow["flow_id"], answer)
            )
        assert flow["type"] == "create_entry", flow
        await self.clock.advance(1)
        assert flow["result"].state.value == "loaded"
        return flow["result"]

    async def call(self, service, entity, **data):
        domain = entity.partition(".")[0]
        await self.clock.run(
            self.hass.services.async_call(domain, service, {"entity_id": entity, **data}, True)
        )
        await self.clock.advance(0)

    def state(self, entity, attribute=None):
        found = self.hass.states.get(entity)
        assert found, f"no {entity} among {self.hass.states.async_entity_ids()}"
        return found.attributes[attribute] if attribute else found.state

    async def after(self, seconds, entity, attribute=None):
        await self.clock.advance(seconds)
        return self.state(entity, attribute)

    async def quiet_hour(self):
        """Let an hour pass, in which nothing may become unavailable or log an error."""
        from homeassistant.core import callback

        states, logged = [], len(self._caplog.records)
        stop = self.hass.bus.async_listen(
            "state_changed", callback(lambda e: states.append(e.data["new_state"]))
        )
        await self.clock.advance(3600)
        stop()
        assert [each.entity_id for each in states if each and each.state == "unavailable"] == []
        assert [each.message for each in self._caplog.records[logged:] if each.levelname == "ERROR"] == []


@pytest.fixture
async def home(hass, lan, clock, caplog, monkeypatch):
    # This would change the Zeroconf class for every later test.
    monkeypatch.setattr("homeassistant.components.zeroconf.install_multiple_zeroconf_catcher", lambda _: None)
    hass.loop.set_debug(False)  # the plugin's traceback for each future makes an hour of polling slow
    yield Home(hass, clock, caplog)
    # aiohttp restarts its heartbeat timer when its close frame is answered, so the devices hang up first.
    for device in lan.devices.values():
        device.offline()
    await clock.advance(0)
    for entry in hass.config_entries.async_entries():
        await clock.run(hass.config_entries.async_unload(entry.entry_id))
    await clock.run(hass.async_stop(force=True))
