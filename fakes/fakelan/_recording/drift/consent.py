"""Which requests a person has allowed to be sent to the real device, by a mark or by an answer."""

import re
from collections.abc import Iterable, Sequence

import msgspec

from ..._errors import UsageError
from ..._format.fixture import Fixture
from ..._format.schema import Rule
from ..._format.sources import BUNDLED
from ..definition import strings
from ..disk import read_json, replace_files
from ..manifest import read_manifest

ANSWERS = ".confirmed.json"  # a dotfile, so it is never served, and no recorder replaces it


class Consent:
    """What a person has said of one fixture's requests.

    `answers` says for each request that a person was asked about, by its label, whether it may be sent.
    """

    def __init__(self, fixture: Fixture) -> None:
        folder = fixture.folder
        self._file = folder / ANSWERS if folder and folder.parent != BUNDLED else None
        self.answers: dict[str, bool] = {}
        if self._file and self._file.exists():
            self.answers = read_json(self._file, dict[str, bool], "mend it, or delete it to be asked again")
        self.is_recorded = bool(fixture.spec.origin and fixture.spec.origin.recorded)
        manifest = read_manifest(folder) if folder else None
        self._may_have_guesses = manifest is None or manifest.adopted

    def is_marked(self, rule: Rule) -> bool:
        """Whether a person wrote `read: true`. Recorders that kept no manifest wrote it too, on a guess."""
        if not (rule.read and self._may_have_guesses):
            return rule.read
        # They also added rules to devices written by hand, in a form of their own.
        has_body = any(text.startswith("bodies/get") for text in strings(msgspec.to_builtins(rule)))
        return not (self.is_recorded or (has_body and isinstance(rule.when, str) and rule.when.endswith("?")))

    def remember(self, answers: dict[str, bool]) -> str | None:
        """Store the answers. If they can't be stored, and so hold only for now, it gives the reason."""
        self.answers |= answers
        if self._file is None:
            return "it is not a folder of yours"
        try:
            replace_files({self._file: msgspec.json.format(msgspec.json.encode(self.answers)) + b"\n"})
        except OSError as error:
            return f"can't write {self._file}: {error.strerror}"
        return None


def matching(patterns: Iterable[str], labels: Sequence[str]) -> list[str]:
    """The labels that the patterns name. `*` stands for any text, unless the pattern is itself a label."""
    chosen = []
    for pattern in patterns:
        regex = re.compile(".*".join(map(re.escape, pattern.split("*"))))
        if not (found := [pattern] if pattern in labels else list(filter(regex.fullmatch, labels))):
            raise UsageError(f"the fixture has no request {pattern!r}; --list shows those that it has")
        chosen += found
    return chosen
