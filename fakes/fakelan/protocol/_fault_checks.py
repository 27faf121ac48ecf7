"""What a client must hear under each kind of fault, for the contract suite."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._lan.handles import Fault
from ._client import CLOSE, RESET, Client

Begin = Callable[..., Fault]  # adds the fault, with these options, and sends one request


def check(client: Client, kind: Any, event: str) -> None:
    """Check that a fault applies once, is journalled, and leaves a device that answers as before."""
    answer, added = client.answer_to(event), []

    def begin(**options: Any) -> Fault:
        added.append(client.device.fault(kind, protocol=client.way.protocol.name, times=1, **options))
        client.ask(event)
        return added[0]

    _CHECKS.get(kind, partial(_differs, answer))(client, begin)
    assert added[0].hits == 1
    assert [list(entry.faults) for entry in client.device.journal if entry.faults] == [[kind]]
    client.reconnect()
    client.ask()
    client.expect(client.answer)


def _ending(client: Client) -> list[str]:
    return [] if client.is_datagram else [CLOSE]


def _delay(client: Client, begin: Begin) -> None:
    begin(seconds=5)
    client.clock.advance(4.9)
    client.expect([])
    client.clock.advance(0.1)
    client.expect(client.answer)


def _hold(client: Client, begin: Begin) -> None:
    fault = begin()
    client.clock.advance(5)
    client.expect([])
    fault.release()
    client.expect(client.answer)


def _silence(client: Client, begin: Begin) -> None:
    begin()
    client.clock.advance(5)
    client.expect([])


def _reset(client: Client, begin: Begin) -> None:
    begin()
    client.expect([RESET])


def _empty(client: Client, begin: Begin) -> None:
    begin()
    client.expect(_ending(client) or [b""])


def _truncate(client: Client, begin: Begin) -> None:
    begin()
    part, *rest = client.hear(at_least=1)
    whole = client.answer[0]
    assert isinstance(part, bytes)
    assert 0 < len(part) < len(whole)
    assert whole.startswith(part)
    assert (rest or client.hear(at_least=len(_ending(client)))) == _ending(client)


def _drip(client: Client, begin: Begin) -> None:
    begin(seconds=1, bytes=1)
    whole = b"".join(client.answer)
    start = b"".join(part for part in client.hear() if isinstance(part, bytes))
    assert len(start) < len(whole)
    client.clock.advance(1)
    client.expect([whole[len(start) :][:1]])
    client.clock.advance(len(whole))
    client.expect([whole[len(start) + 1 :]])


def _garbage(client: Client, begin: Begin) -> None:
    begin(bytes=100)
    noise, *rest = client.hear(at_least=1 if client.is_datagram else 100)
    assert noise[:1] == b"\xff"
    assert len(noise) >= 100
    assert [noise] != client.answer
    assert (rest or client.hear(at_least=len(_ending(client)))) == _ending(client)


def _duplicate(client: Client, begin: Begin) -> None:
    begin()
    client.expect([part for part in client.answer for _ in range(2)])


def _reorder(client: Client, begin: Begin) -> None:
    begin(seconds=5)
    client.expect([])
    client.ask()
    client.expect(client.answer * 2)


def _differs(answer: list[bytes], client: Client, begin: Begin) -> None:
    """The check for a fault of the protocol's own, of which it knows only that the answer must change."""
    begin()
    assert client.hear() != answer


_CHECKS: dict[str, Callable[[Client, Begin], None]] = {
    "delay": _delay,
    "hold": _hold,
    "hang": _silence,
    "drop": _silence,
    "reset": _reset,
    "empty": _empty,
    "abort": _empty,
    "truncate": _truncate,
    "drip": _drip,
    "garbage": _garbage,
    "duplicate": _duplicate,
    "reorder": _reorder,
}
