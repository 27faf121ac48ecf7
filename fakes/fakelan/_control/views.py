"""Devices, faults and journal entries in the shapes of the control API."""

import asyncio
import codecs
from typing import Any

import msgspec

from .._engine.data import MISSING, encode
from .._engine.dialect import Dialect
from .._engine.faults import TLS, ActiveFault
from .._engine.journal import Entry
from .._engine.message import Message
from .._engine.problem import Problem
from .._lan.device import Device
from .._lan.device_server import DeviceServer
from .._lan.lan import Lan
from . import shapes
from .addresses import address, something_to_try

_SHOWN_APART = ("method", "target", "headers")


def _is_spent(fault: ActiveFault) -> bool:
    return fault.plan.times is not None and fault.hits >= fault.plan.times


def _dialects(server: DeviceServer) -> list[Dialect]:
    spoken = server.spoken
    return [each for each in (*server.known.values(), TLS) if each.name in spoken]


def device_info(device: Device) -> shapes.DeviceInfo:
    """A device as the API lists it. Call this on the LAN's thread."""
    server = device._server
    engine = server.engine
    return shapes.DeviceInfo(
        **address(device),
        hostname=device.hostname,
        description=server.fixture.spec.description,
        online=device.is_online,
        subscribers=len(engine.subscribers),
        entries=len(engine.log.entries) + engine.log.dropped,
        problems=len(problems_of(server)) + engine.log.problems_dropped,
        faults=[fault.plan.kind for fault in engine.faults if not _is_spent(fault)],
        fault_kinds=list(
            {kind: None for each in _dialects(server) if not each.faulted_by_name for kind in each.faults}
        ),
        example=something_to_try(device),
    )


def problems_of(server: DeviceServer) -> list[Entry]:
    return [entry for entry in server.engine.log.problems if not server.lan.is_expected(entry)]


def fault_kinds(server: DeviceServer) -> list[shapes.FaultKindInfo]:
    """The faults of each protocol that a device speaks. Call this on the LAN's thread."""
    return [
        shapes.FaultKindInfo(
            kind=kind,
            protocol=dialect.name,
            by_name=dialect.faulted_by_name,
            description=form.description,
            options=dict(form.options),
        )
        for dialect in _dialects(server)
        for kind, form in dialect.faults.items()
    ]


def fault_info(fault: ActiveFault, id: str, when: Any) -> shapes.FaultInfo:
    plan = fault.plan
    return shapes.FaultInfo(
        id=id,
        kind=plan.kind,
        protocols=sorted(plan.protocols),
        options=plan.options,
        selective=bool(plan.matcher or plan.rule),
        when=when,
        rule=str(plan.rule.place) if plan.rule else None,
        times=plan.times,
        after=plan.after,
        chance=plan.chance,
        hits=fault.hits,
        spent=_is_spent(fault),
    )


async def newest(lan: Lan, entries: list[Entry], query: shapes.Reading) -> list[Any]:
    """The last of the entries, as many as the query asks for."""
    given: list[Any] = []
    for entry in entries[max(0, len(entries) - query.limit) :]:
        # Encoded at once. Parsed bodies that piled up would set the garbage collector walking them all.
        given.append(msgspec.Raw(encode(entry_info(lan, entry, query.body))))
        if len(given) % 100 == 0:
            await asyncio.sleep(0)  # other callers get their turn
    return given


def entry_info(lan: Lan, entry: Entry, most: int = shapes.NO_LIMIT) -> shapes.Entry:
    """A journal entry as the API gives it, with bodies cut to `most` bytes."""
    problem = entry.problem
    return shapes.Entry(
        id=str(entry.order),
        time=entry.time,
        device=entry.device,
        protocol=entry.protocol,
        peer=entry.peer,
        summary=entry.summary(),
        request=_message(entry.request, most, entry.request.kind) if entry.request else None,
        replies=[_message(entry._dialect.shown(reply), most, None) for reply in entry.replies],
        rule=None if entry.rule is None else str(entry.rule),
        faults=list(entry.faults),
        # The search for the closest rule reads the device's rules, which belong to the LAN's thread.
        problem=lan._loop.call(lambda: _problem(problem), settle=False) if problem else None,
        answer=_message(entry.answer, most, entry.answer.kind) if entry.answer else None,
        note=entry.note,
    )


def _problem(problem: Problem) -> shapes.Problem:
    return shapes.Problem(
        unmatched=problem.unmatched,
        title=problem.title,
        closest=problem.closest,
        differences=[shapes.Difference(**difference._asdict()) for difference in problem.differences],
        text=str(problem),
    )


def own_fields(message: Message) -> dict[str, Any]:
    """The message's fields as JSON data, with bytes in hex."""
    return {name: _as_data(value) for name, value in message.fields.items()}


def _as_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    return value.hex(" ") if isinstance(value, bytes) else value


def _message(message: Message, most: int, kind: str | None) -> shapes.Content:
    own = own_fields(message)
    status = own.pop("status") if type(own.get("status")) is int else None
    event = own.pop("event") if type(own.get("event")) is str else None
    return shapes.Content(
        kind=kind,
        method=message.method,
        target=message.target or None,
        path=message.path or None,
        query=message.query or None,
        status=status,
        event=event,
        headers=dict(message.headers) or None,
        fields={name: value for name, value in own.items() if name not in _SHOWN_APART} or None,
        **_body(message.body, message.binary, most),
    )


def _body(body: bytes, is_binary: bool, most: int) -> dict[str, Any]:
    start, is_cut = body[:most], len(body) > most
    fields: dict[str, Any] = {"size": len(body), "cut": is_cut}
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(start, final=not is_cut)
    except UnicodeDecodeError:
        return {**fields, "bytes": start.hex()}
    if is_binary and not "".join(text.split()).isprintable():
        return {**fields, "bytes": start.hex()}
    document = MISSING if is_cut else Message(body).document
    return {**fields, "text": text, **({} if document is MISSING else {"json": document})}
