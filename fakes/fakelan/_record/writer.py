"""Writes a recording's exchanges to its folder. Everything that is written goes through the distiller."""

from dataclasses import dataclass, field
from pathlib import Path

from .._recording import folder as folders
from .._recording.exchange import Exchange, Web
from .._recording.path import Distiller, Options
from .._recording.report import Report
from .comments import with_comments


@dataclass
class Writer:
    """`onto` is the folder as it was, if the exchanges add to it. `report` is that of the latest save."""

    path: Path
    options: Options
    onto: folders.Folder | None
    report: Report = field(default_factory=Report)
    saved: folders.Folder | None = None

    def save(self, exchanges: list[Exchange]) -> None:
        distiller = Distiller(exchanges, self.options, report := Report(), self.onto)
        folder = distiller.folder(distiller.exchanges)
        targets = {each.entry: each.target for each in exchanges if isinstance(each, Web)}
        for listed in (report.left_out, report.unreadable):  # only now can their paths be shown
            listed[:] = [
                (f"{entry} {distiller.safe(targets.get(entry, '')).partition('?')[0]}".strip(), cause)
                for entry, cause in listed
            ]
        self.report = report
        if (old := (self.onto or {}).get("device.yaml")) and folder.get("device.yaml", old) != old:
            folder["device.yaml"] = with_comments(old, folder["device.yaml"])
        if folder and folder != (self.saved or self.onto):
            folders.save(folder, self.path, overwrite=True)
            self.saved = folder

    def catch_up(self, exchanges: list[Exchange]) -> None:
        """Save, unless another process has already written just that."""
        self.saved = folders.load(self.path) if self.path.is_dir() else None
        self.save(exchanges)
