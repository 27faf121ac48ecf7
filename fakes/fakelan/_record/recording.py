"""One recording, from its first save to its last. Everything that is written goes through the distiller."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .._capture import folder as folders
from .._capture.exchange import Exchange, Mdns, Web
from .._capture.path import Distiller, Options
from .._capture.report import Report
from .._errors import UsageError
from .._fixtures.files import shown
from .comments import with_comments
from .keeper import Keeper
from .options import Record
from .tape import Onlooker, Tape
from .target import Target


class Recording:
    """Replaces the folder at `path` once there is something to save or, with `is_adding`, adds to it.

    It starts from the exchanges in `earlier`.
    """

    def __init__(
        self,
        record: Record,
        target: Target,
        path: Path,
        onlooker: Onlooker,
        earlier: Sequence[Exchange] = (),
        is_adding: bool = False,
    ) -> None:
        self._path, self._onlooker = path, onlooker
        address = target.addresses[0]
        self._options = Options(
            origin=record.origin,
            add=_names(record.redact),
            exempt=_names(record.keep),
            keep_unreadable=record.keep_unreadable,
            tls=bool(target.tls),
        )
        self._onto = folders.load(path) if is_adding else None
        self._saved = self._onto or {}
        self._unreadable = ""
        self._lines: list[str] = []
        self.is_written = False
        self.services: list[Mdns] = [each for each in earlier if isinstance(each, Mdns)]
        self.exchanges = list(earlier)
        if record.mdns and not self.services:
            from .services import services

            self.services = services(address, record.mdns_port)
            self.exchanges += self.services
            if not self.services:
                raise UsageError(f"{target.host} named no mDNS service when asked at port {record.mdns_port}")
        self._keeper = Keeper(self.exchanges, self._save, onlooker.cannot_save)
        self.tape = Tape(target, self._keeper, onlooker, len(earlier))
        if self.services:
            self._keeper.changed()

    def _save(self, exchanges: list[Exchange]) -> None:
        distiller = Distiller(exchanges, self._options, report := Report())
        folder = distiller.folder(distiller.exchanges, self._onto)
        targets = {each.entry: each.target for each in exchanges if isinstance(each, Web)}
        for listed in (report.left_out, report.unreadable):  # only now can their paths be shown
            listed[:] = [
                (f"{entry} {distiller.safe(targets.get(entry, '')).partition('?')[0]}".strip(), cause)
                for entry, cause in listed
            ]
        self._unreadable = ", ".join(entry for entry, _ in report.unreadable)
        self._lines = report.lines(self._onlooker.agree_option)
        if (old := (self._onto or {}).get("device.yaml")) and folder.get("device.yaml", old) != old:
            folder["device.yaml"] = with_comments(old, folder["device.yaml"])
        if folder and folder != self._saved:
            folders.save(folder, self._path, overwrite=True)
            self._saved, self.is_written = folder, True

    def abandon(self) -> None:
        self._keeper.close()

    def finish(self, agrees: Callable[[str], bool] = lambda entries: False) -> list[str]:
        """Save for the last time, and say what was written, replaced and left out.

        `agrees` is asked whether the named payloads, which can't be searched for secrets, may be written.
        """
        self._keeper.close()
        self._save(self.exchanges)
        if self._unreadable and not self._options.keep_unreadable and agrees(self._unreadable):
            self._options = replace(self._options, keep_unreadable=True)
            self._save(self.exchanges)
        return [f"wrote {shown(self._path)}"] * self.is_written + self._lines


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
