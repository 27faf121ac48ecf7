"""Devices, faults and journal entries in the shapes of the control API."""

import codecs
from typing import Any

from .._engine.data import MISSING
from .._engine.faults import KINDS, ActiveFault
from .._engine.journal import Entry
from .._engine.message import Message
from .._engine.problem import Problem
from .._engine.reply import Reply
from .._lan.device import Device
from .._lan.lan import Lan
from .._lan.station import Station
from . import shapes
from .addresses import address, something_to_try


def _is_spent(fault: ActiveFault) -> bool:
    return fault.plan.times is not None and fault.hits >= fault.plan.times


def device_info(device: Device) -> shapes.DeviceInfo:
    """Call it on the LAN's thread."""
    station = device._station
    engine, spoken = station.engine, station.spoken - {"webhook", "mdns", "ssdp"}
    return shapes.DeviceInfo(
        **address(device),
        hostname=device.hostname,
        description=station.fixture.spec.description,
        online=device.is_online,
        subscribers=len(engine.subscribers),
        entries=len(engine.log.entries) + engine.log.dropped,
        problems=len(problems_of(station)) + engine.log.problems_dropped,
        faults=[fault.plan.kind for fault in engine.faults if not _is_spent(fault)],
        fault_kinds=[kind for kind, (able, _) in KINDS.items() if able & spoken],
        example=something_to_try(device),
    )


def problems_of(station: Station) -> list[Entry]:
    return [entry for entry in station.engine.log.problems if not station.network.is_expected(entry)]


def fault_info(fault: ActiveFault, id: str) -> shapes.FaultInfo:
    plan = fault.plan
    return shapes.FaultInfo(
        id=id,
        kind=plan.kind,
        protocols=sorted(plan.protocols),
        options=plan.options,
        selective=bool(plan.matcher or plan.rule),
        times=plan.times,
        after=plan.after,
        chance=plan.chance,
        hits=fault.hits,
        spent=_is_spent(fault),
    )


def entry_info(lan: Lan, entry: Entry, most: int = shapes.NO_LIMIT) -> shapes.Entry:
    """Bodies are cut to `most` bytes."""
    problem, is_http = entry.problem, entry.protocol == "http"
    return shapes.Entry(
        id=str(entry.order),
        time=entry.time,
        device=entry.device,
        protocol=entry.protocol,
        peer=entry.peer,
        summary=entry.summary(),
        request=_message(entry.request, most) if entry.request else None,
        replies=[_reply(reply, is_http, most) for reply in entry.replies],
        rule=None if entry.rule is None else str(entry.rule),
        faults=list(entry.faults),
        # The search for the closest rule reads the device's rules, which belong to the LAN's thread.
        problem=lan._loop.call(lambda: _problem(problem), settle=False) if problem else None,
        answer=_message(entry.answer, most) if entry.answer else None,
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


def _message(message: Message, most: int) -> shapes.Content:
    # A copy is read, so that what is parsed here doesn't stay in the journal, uncounted by its limit.
    message = message._but()
    return shapes.Content(
        kind=message.kind,
        method=message.method,
        target=message.target or None,
        path=message.path or None,
        query=message.query or None,
        status=message.status,
        headers=dict(message.headers) or None,
        **_body(message.body, message.binary, most),
    )


def _reply(reply: Reply, is_http: bool, most: int) -> shapes.Content:
    is_framed = is_http and not reply.raw
    implied = {"content-type": reply.media_type} if is_framed and reply.media_type else {}
    return shapes.Content(
        status=reply.status if is_framed else None,
        event=reply.event,
        headers={**implied, **reply.headers} or None,
        **_body(reply.body, reply.binary, most),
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
    document = MISSING if is_cut else Message("", body).document
    return {**fields, "text": text, **({} if document is MISSING else {"json": document})}
