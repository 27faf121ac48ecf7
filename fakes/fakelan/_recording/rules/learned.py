"""Puts what the learner finds into a device file, once the whole file has replayed the recording."""

import re
from collections.abc import Callable
from typing import Any

from ..._format.protocols import Protocols
from ..device_file import device_file
from ..learning import Call, Lesson, learn
from ..learning.adapter import turns
from ..learning.replay import mismatches
from .builder import FolderBuilder
from .interaction import Spec

_SIZE = re.compile(r"request\.(json|query|form)((?:\[(?:'\w+'|\d+)\])*) \| length == \d+")


def learned(builder: FolderBuilder, known: Protocols, sections: Callable[[FolderBuilder], Spec]) -> Spec:
    """The device file with what was learned.

    `sections` writes the device file with a builder. The files end up in `builder`.
    """
    session = turns(builder.dialogues)
    trials: list[tuple[Spec, FolderBuilder]] = []

    def write(lesson: Lesson) -> tuple[Spec, FolderBuilder]:
        own = builder.copy()
        positions = {id(rule): number for number, rule in enumerate(lesson.rules)}
        rules = ((interaction, lesson.rule_of.get(turn.call)) for interaction, turn in session.items())
        own.learned = {each: (positions[id(rule)], rule) for each, rule in rules if rule is not None}
        own.files |= lesson.files
        parts = sections(own)
        _name_strict_parts(parts)
        first = {"ports": parts.pop("ports", None), "state": lesson.state | parts.pop("state", {})}
        parts = {name: known[name].shortened(each) if name in known else each for name, each in parts.items()}
        watches = {"on_change": parts.pop("on_change", []) + lesson.on_change}
        return {key: each for key, each in (first | parts | watches).items() if each or key in parts}, own

    def replay(lesson: Lesson) -> set[Call]:
        trials.append(write(lesson))
        document, own = trials[-1]
        folder = device_file({"format": 1, **document}, own.is_large) | own.files
        return mismatches(folder, list(session.values()), lesson.rule_of)

    try:
        lesson = learn([turn.call for turn in session.values()], replay)
    except Exception as error:  # a recording can't be made again, and is of use without its state
        lesson = Lesson(
            notes=[
                f"learned nothing, because of an internal error ({type(error).__name__}); please report it"
            ]
        )
    document, own = trials[-1] if lesson.rules else write(lesson)
    builder.files |= own.files
    builder.report.add_lessons(lesson.notes)
    return document


def _name_strict_parts(node: Any) -> None:
    """Put `strict` in the place of an `if` that counts keys, in each literal `when`."""
    for each in node if isinstance(node, list) else ():
        _name_strict_parts(each)
    if not isinstance(node, dict):
        return
    if isinstance(when := node.get("when"), dict) and "if" in when:
        clauses = [_SIZE.fullmatch(each) for each in when["if"].split(" and ")]
        if all(clauses):
            paths = [".".join([each[1], *re.findall(r"\w+", each[2])]) for each in clauses if each]
            tops = [path for path in paths if not any(path.startswith(f"{other}.") for other in paths)]
            node["when"] = {k: v for k, v in when.items() if k != "if"} | {
                "strict": tops if tops[1:] else tops[0]
            }
    elif "when" not in node:
        _name_strict_parts(list(node.values()))
