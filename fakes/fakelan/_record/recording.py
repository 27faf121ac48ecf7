"""One recording, from its first save to its last."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .._errors import UsageError
from .._format.files import shown
from .._recording import folder as folders
from .._recording.exchange import Exchange, Mdns
from .._recording.path import Options
from .autosave import Autosaver
from .options import Record
from .standby import Standby
from .tape import Frontend, Tape
from .target import Target
from .writer import Writer


class Recording:
    """Replaces the folder at `path` once there is something to save or, with `is_adding`, adds to it.

    It starts from the exchanges in `earlier`.
    """

    def __init__(
        self,
        record: Record,
        target: Target,
        path: Path,
        frontend: Frontend,
        earlier: Sequence[Exchange] = (),
        is_adding: bool = False,
    ) -> None:
        self._path, self._frontend = path, frontend
        address = target.addresses[0]
        options = Options(
            origin=record.origin,
            add=_names(record.redact),
            exempt=_names(record.keep),
            keep_unreadable=record.keep_unreadable,
            tls=bool(target.tls),
        )
        self._writer = Writer(path, options, folders.load(path) if is_adding else None)
        self.services: list[Mdns] = [each for each in earlier if isinstance(each, Mdns)]
        self.exchanges = list(earlier)
        if record.mdns and not self.services:
            from .services import services

            self.services = services(address, record.mdns_port)
            self.exchanges += self.services
            if not self.services:
                raise UsageError(f"{target.host} named no mDNS service when asked at port {record.mdns_port}")
        self._standby = Standby(self._writer.catch_up)
        for exchange in self.exchanges:
            self._standby.update(exchange)
        self._autosaver = Autosaver(self.exchanges, self._writer.save, frontend.cannot_save)
        self.tape = Tape(target, self._autosaver, self._standby, frontend)
        if self.services:
            self._autosaver.changed()

    @property
    def is_written(self) -> bool:
        return self._writer.saved is not None

    def abandon(self) -> None:
        self._autosaver.close()
        self._standby.cancel()

    def finish(self, agrees: Callable[[str], bool] = lambda entries: False) -> list[str]:
        """Save for the last time, and say what was written, replaced and left out.

        `agrees` is asked whether the named payloads, which can't be searched for secrets, may be written.
        """
        self._autosaver.close()
        writer = self._writer
        try:
            writer.save(self.exchanges)
        finally:
            self._standby.cancel()
        unreadable = ", ".join(entry for entry, _ in writer.report.unreadable)
        if unreadable and not writer.options.keep_unreadable and agrees(unreadable):
            writer.options = replace(writer.options, keep_unreadable=True)
            writer.save(self.exchanges)
        lines = writer.report.lines(self._frontend.agree_option)
        return [f"wrote {shown(self._path)}", *lines] if self.is_written else lines


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
