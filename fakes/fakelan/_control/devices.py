"""The routes that list, add and steer devices. Each is a call of the Python API."""

from collections.abc import Callable
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from .._engine.data import Merge, parse_hex
from .._engine.faults import ActiveFault
from .._errors import UsageError
from .._format import schema, sections
from .._format.protocols import installed
from .._format.when import protocol_of
from .._lan.device import Device
from .._lan.device_server import DeviceServer
from .._lan.handles import Fault
from . import shapes, views
from .addresses import listed
from .catalog import Catalog
from .edits import rebased
from .routing import NotFound, route

_PLACE = "control API"  # where its rules say that they were declared


class DeviceRoutes:
    """The control API's routes under /api/devices. `on_reset` is told of the devices that are reset."""

    def __init__(self, catalog: Catalog, on_reset: Callable[[list[DeviceServer]], None]) -> None:
        self._catalog, self._on_reset = catalog, on_reset
        self._call = catalog.lan._loop.call
        self._ids: WeakKeyDictionary[ActiveFault, str] = WeakKeyDictionary()
        self._whens: WeakKeyDictionary[ActiveFault, Any] = WeakKeyDictionary()
        self._numbers = count(1)

    @route("GET /api/health")
    def health(self) -> shapes.Health:
        """Answer once every device does. This needs no token."""
        self._call(lambda: None, settle=False)
        return shapes.Health(status="ok")

    @route("GET /api/sources")
    def list_sources(self) -> list[str]:
        """List the sources that a device can be added from."""
        return self._catalog.offers()

    @route("GET /api/devices")
    def list_devices(self) -> list[shapes.DeviceInfo]:
        """List the devices."""
        return self._call(lambda: [views.device_info(each) for each in listed(self._catalog.lan)])

    @route("POST /api/devices", 201)
    def add_device(self, body: shapes.NewDevice) -> shapes.DeviceInfo:
        """Start a device."""
        options = msgspec.structs.asdict(body)
        return self.get_device(self._catalog.add(options.pop("source"), **options))

    @route("GET /api/devices/{name}")
    def get_device(self, device: Device) -> shapes.DeviceInfo:
        """Describe a device."""
        return self._call(lambda: views.device_info(device))

    @route("DELETE /api/devices/{name}")
    def remove_device(self, device: Device) -> None:
        """Stop a device and free its ports. What it left unmatched still counts."""
        self._catalog.remove(device)

    @route("GET /api/devices/{name}/state")
    def get_state(self, device: Device) -> dict[str, Any]:
        """Read the state."""
        return self._call(lambda: device._server.engine.state)

    @route("PUT /api/devices/{name}/state")
    def replace_state(self, device: Device, body: dict[str, Any]) -> dict[str, Any]:
        """Replace the state, and tell subscribers."""
        device.state = body
        return self.get_state(device)

    @route("PATCH /api/devices/{name}/state")
    def merge_state(self, device: Device, body: dict[str, Any]) -> dict[str, Any]:
        """Merge into the state at any depth, and tell subscribers. Lists are replaced, and null is a value."""

        def merge(state: dict[str, Any]) -> dict[str, Any]:
            if unknown := state and body.keys() - state.keys():
                raise UsageError(f"{device.name}'s state has {', '.join(state)}, and no {min(unknown)!r:.80}")
            return Merge().into(state, (), body)  # type: ignore[no-any-return]

        self._call(lambda: device._server.write(merge))
        return self.get_state(device)

    @route("POST /api/devices/{name}/state/edit")
    def edit_state(self, device: Device, body: shapes.Edit) -> dict[str, Any]:
        """Make the changes from `before` to `after`, and keep all that the device has changed meanwhile."""
        self._call(lambda: device._server.write(lambda now: rebased(body.before, body.after, now)))
        return self.get_state(device)

    @route("POST /api/devices/{name}/rules")
    def add_rule(self, device: Device, body: schema.Rule, raw: dict[str, Any]) -> None:
        """Lay a rule over all earlier ones. It is for `when.protocol`, or else for the device's main protocol."""
        known = installed().union([device._server.known])
        named = protocol_of(body.when, known) if isinstance(body.when, schema.When) else None
        protocol = named or device._server.main.protocol
        if protocol.is_discovery or not protocol.takes_rules:
            raise UsageError(f"no {protocol.name} message is answered by rules")
        device._overlay({protocol.name: {"rules": [raw]}}, _PLACE)

    @route("POST /api/devices/{name}/overlay")
    def overlay(self, device: Device, body: sections.Device, raw: dict[str, Any]) -> None:
        """Lay sections of a device file over the device."""
        device._overlay(raw, _PLACE)

    @route("GET /api/devices/{name}/fault-kinds")
    def list_fault_kinds(self, device: Device) -> list[shapes.FaultKindInfo]:
        """List the ways in which each of its protocols can misbehave."""
        return self._call(lambda: views.fault_kinds(device._server))

    @route("GET /api/devices/{name}/faults")
    def list_faults(self, device: Device) -> list[shapes.FaultInfo]:
        """List the faults that have not been released."""
        return [self._describe(fault) for fault in device.faults]

    @route("POST /api/devices/{name}/faults", 201)
    def add_fault(self, device: Device, body: schema.Fault, raw: dict[str, Any]) -> shapes.FaultInfo:
        """Misbehave until released."""
        fault = device.fault(**raw)
        self._whens[fault._fault] = raw.get("when")
        return self._describe(fault)

    @route("DELETE /api/devices/{name}/faults")
    def release_faults(self, device: Device) -> None:
        """End every fault, and send the replies that are held."""
        for fault in device.faults:
            fault.release()

    @route("DELETE /api/devices/{name}/faults/{id}")
    def release_fault(self, device: Device, id: str) -> None:
        """End one fault, and send the replies that it holds."""
        found = [fault for fault in device.faults if self._ids.get(fault._fault) == id]
        if not found:
            raise NotFound(f"{device.name} has no fault {id!r:.80}")
        found[0].release()

    def _describe(self, fault: Fault) -> shapes.FaultInfo:
        if fault._fault not in self._ids:
            self._ids[fault._fault] = str(next(self._numbers))
        return views.fault_info(fault._fault, self._ids[fault._fault], self._whens.get(fault._fault))

    @route("POST /api/devices/{name}/push")
    def push(self, device: Device, body: shapes.Sending, raw: dict[str, Any]) -> shapes.Total:
        """Send a message that nobody asked for. It is an error if there is no receiver."""
        given = {key: value for key, value in raw.items() if value is not None or key == "json"}
        if body.bytes is not None:
            given["bytes"] = parse_hex(body.bytes)
        return shapes.Total(count=device.push(**given))

    @route("POST /api/devices/{name}/subscribers/wait")
    async def wait_for_subscriber(self, device: Device, body: shapes.SubscriberWait) -> shapes.Total:
        """Wait until `count` clients would get a push."""
        return shapes.Total(count=await device.wait_for_subscriber(**msgspec.structs.asdict(body)))

    @route("POST /api/devices/{name}/offline")
    def offline(self, device: Device) -> None:
        """Refuse connections and ignore datagrams."""
        device.offline()

    @route("POST /api/devices/{name}/online")
    def online(self, device: Device) -> None:
        """Answer again, on the same ports and with the same state."""
        device.online()

    @route("POST /api/devices/{name}/disconnect")
    def disconnect(self, device: Device) -> None:
        """Drop every open connection."""
        device.disconnect()

    @route("POST /api/devices/{name}/reboot")
    def reboot(self, device: Device) -> None:
        """Go away and come back in the first state. Added rules and faults stay."""
        device.reboot()

    @route("POST /api/devices/{name}/reset")
    def reset(self, device: Device) -> None:
        """Be as when first added: no added rules or faults, and an empty journal."""

        def reset() -> None:
            device.reset()
            self._on_reset([device._server])

        self._call(reset)
