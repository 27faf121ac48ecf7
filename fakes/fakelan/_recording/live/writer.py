"""Writes recordings to their folder. Everything that is written goes through the distiller."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..._errors import FakelanError, FixtureError
from ..._format.files import shown
from ..distiller import Distiller, Options
from ..exchange import Exchange
from ..folder import RecordedFolder
from ..manifest import test_of
from ..report import Report
from .options import Record
from .target import Target


def options_of(record: Record, target: Target) -> Options:
    add, exempt = (
        (names,) if isinstance(names, str) else tuple(names) for names in (record.redact, record.keep)
    )
    return Options(
        origin=record.origin,
        add=add,
        exempt=exempt,
        keep_unreadable=record.keep_unreadable,
        literal=record.literal,
        tls=target.is_secure,
    )


@dataclass
class Part:
    """The exchanges of one test or command. `name` is the recording's in the manifest.

    `replaces` says which earlier recordings give way to it: all in the folder, the same test's, or none.
    """

    name: str
    options: Options
    replaces: Literal["folder", "test", "nothing"]
    exchanges: list[Exchange] = field(default_factory=list)

    def drops(self, name: str) -> bool:
        return self.replaces == "folder" or self.name in (name, self.replaces == "test" and test_of(name))


@dataclass
class Writer:
    """The writer of one folder.

    It saves all of a run's `parts` each time, since a secret that one gives away may be in any of them. Each save
    reads the folder anew, so what a person changes meanwhile stays. `report` is the latest save's, and `safe` takes
    the secrets that it knew out of a text.
    """

    path: Path
    parts: list[Part] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    safe: Callable[[str], str] | None = None
    is_written: bool = False

    def save(self) -> None:
        folder = RecordedFolder(self.path)
        parts, known_tests = self.parts, folder.manifest.tests
        folder.drop(lambda name: any(part.drops(name) for part in parts))
        for part in parts:
            if part.replaces == "nothing" and test_of(part.name) not in known_tests:
                folder.share_with(test_of(part.name))
        everything = list({id(each): each for part in parts for each in part.exchanges}.values())
        earlier = list(folder.contents())
        distillers = {
            options: Distiller(everything, options, Report(), earlier)
            for options in dict.fromkeys(part.options for part in parts)
        }
        for distiller in distillers.values():
            folder.scrub(distiller.without_known_secrets)
        has_news = False
        for part in parts:
            distiller, entries = distillers[part.options], {each.entry for each in part.exchanges}
            may_be_shared = part.replaces != "folder"
            is_shared = may_be_shared and (len(parts) > 1 or folder.is_in_use)
            exchanges = [each for each in distiller.exchanges if each.entry in entries]
            own = distiller.folder(exchanges, is_shared, may_be_shared)
            has_news |= bool(own)
            if own or part.replaces == "test":
                folder.add(part.name, own, at_end=part.replaces == "nothing")
            self.report, self.safe = distiller.report, distiller.safe
        # A command that recorded nothing leaves the folder alone.
        if has_news or (known_tests and all(part.replaces != "folder" for part in parts)):
            self.is_written |= folder.write() or has_news

    def save_last(self) -> None:
        """If the folder can't be written any more, the error names another one that has the recording."""
        try:
            self.save()
        except (FakelanError, OSError) as error:
            spare = Path(tempfile.mkdtemp(prefix="fakelan-recording-"))
            try:
                replace(self, path=spare).save()
            except (FakelanError, OSError):
                shutil.rmtree(spare)
                raise error from None
            raise FixtureError(f"{error}; the recording is in {spare} instead") from None

    def label(self, exchange: Exchange) -> str:
        """The exchange's entry and its path, redacted. Only after a save are the secrets in it known."""
        path = exchange.target
        return (
            f"{exchange.entry} {_printable(self.safe(path).partition('?')[0]) if self.safe else ''}".strip()
        )

    def lines(self, agree_option: str) -> list[str]:
        """The lines that tell the user what was written, replaced and left out."""
        exchanges = {each.entry: each for part in self.parts for each in part.exchanges}

        def labelled(listed: list[tuple[str, str]]) -> list[tuple[str, str]]:
            return [(self.label(exchanges[e]) if e in exchanges else e, cause) for e, cause in listed]

        report = self.report
        report = replace(report, left_out=labelled(report.left_out), unreadable=labelled(report.unreadable))
        return [f"wrote {shown(self.path)}"] * self.is_written + report.lines(agree_option)


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)
