"""Which tests record into a folder and which replay it, and what a run has recorded there so far."""

import os
import re
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from ..._errors import FixtureError
from ..._format.files import scan, shown
from ..exchange import Exchange
from ..manifest import digest, read_manifest
from .writer import Writer

Action = Literal["replay", "record", "extend"]


class FolderInRun:
    """One folder's part in a test run. `summary` has the lines for the end of the run."""

    def __init__(self, path: Path) -> None:
        self.path, self.writer = path, Writer(path)
        self.target: str | None = None
        self.numbers = count(1)
        self.asked: dict[str, list[Exchange]] = {}  # by protocol, what the device said of itself
        self.notes: list[str] = []
        self._uses: WeakKeyDictionary[object, Counter[str]] = WeakKeyDictionary()
        self._was_empty = not self._exists()

    def _exists(self) -> bool:
        return self.path.is_file() or (self.path.is_dir() and bool(scan(self.path)))

    @property
    def summary(self) -> str:
        lines = self.writer.lines("Record(url, keep_unreadable=True)")
        return "\n".join(dict.fromkeys(lines + self.notes))

    def next_test(self, lan: object) -> str:
        """The name of the running test's recording. If it adds the device again, that has another."""
        test = current_test()
        uses = self._uses.setdefault(lan, Counter())
        uses[test] += 1
        return test if uses[test] == 1 else f"{test} ({uses[test]})"

    def action(self, mode: str, test: str, target: object) -> Action:
        if not self._exists():
            if mode == "none":
                raise FixtureError(
                    f"{shown(self.path)} has not been recorded yet. To record it from {target},"
                    " run pytest with --fakelan-record=once"
                )
            return "record"
        if mode in ("none", "all"):
            return "replay" if mode == "none" else "record"
        manifest = read_manifest(self.path)
        is_missing = manifest is not None and test not in manifest.tests
        if is_missing and self._was_empty:
            return "record"
        if mode == "new_episodes":
            return "extend"
        # What a command recorded or a person wrote is for every test.
        is_by_tests = manifest is not None and not manifest.adopted and "" not in manifest.tests
        return "record" if is_missing and is_by_tests and test else "replay"

    def name_of_addition(self, test: str) -> str:
        manifest = read_manifest(self.path)
        taken = {*(manifest.recordings if manifest else ()), *(part.name for part in self.writer.parts)}
        return next(name for n in count(1) if (name := f"{test} +{n}") not in taken)


def current_test() -> str:
    """The running test's id, or "" outside pytest. Its parameters are a digest, since they may be secret."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
    return re.sub(r"(?s)\[.*\]", lambda parameters: f"[{digest(parameters[0])}]", test)
