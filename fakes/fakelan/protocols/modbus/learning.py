"""Learns one unit's tables from a recording.

It plays the recording on a model in which a write is what later reads give. Where a read gave something else,
the value moves by itself, and that read's rule takes it through the recorded `readings`. So the result replays
the recording exactly. It has only the addresses that were seen, and only those that were written are writable.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from fakelan.protocol.recording import Interaction, Spec

from .functions import BIT_TABLES, COILS, FUNCTIONS, HOLDING_REGISTERS, TABLES

Cell = tuple[str, int]  # a table and an address in it
Place = tuple[str, int | None]  # a name in the state, and an index if that is a list


@dataclass
class Lesson:
    """What was learned. The `literal` interactions are not covered by it."""

    state: Spec = field(default_factory=dict)
    tables: dict[str, list[Spec]] = field(default_factory=dict)
    rules: list[Spec] = field(default_factory=list)
    literal: list[Interaction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def learn(interactions: Sequence[Interaction], prefix: str) -> Lesson:
    """`interactions` are in time order, and `prefix` starts each name in the state."""
    unusual = {repr(each.when) for each in interactions if not _is_plain(each)}
    lesson = Lesson(literal=[each for each in interactions if repr(each.when) in unusual])
    first: dict[Cell, int] = {}
    model: dict[Cell, int] = {}
    writes: dict[Cell, set[tuple[int, int]]] = {}  # the spans that each was written in
    reads: dict[str, list[Interaction]] = {}
    moving: dict[str, set[Cell]] = {}
    for interaction in interactions:
        if (key := repr(interaction.when)) in unusual:
            continue
        values, is_write = _values(interaction), "values" in interaction.when
        if not is_write:
            reads.setdefault(key, []).append(interaction)
        for cell, value in values.items():
            if is_write:
                writes.setdefault(cell, set()).add((interaction.when["address"], len(values)))
            elif model.get(cell, value) != value:
                moving.setdefault(key, set()).add(cell)
            first.setdefault(cell, value)
        model |= values
    places = _add_points(lesson, first, writes, prefix)
    lesson.rules = [_rule(reads[key], cells, places) for key, cells in moving.items()]
    if first:
        moves = len(set().union(*moving.values()))
        lesson.notes.append(
            f"addresses learned: {len(first)} (writable: {len(writes)}, moving by themselves: {moves})"
        )
    if unusual:
        lesson.notes.append(f"requests that are played back as recorded: {len(unusual)}")
    return lesson


def _is_plain(interaction: Interaction) -> bool:
    """Whether it is only a read or only a write of values, and succeeded."""
    function = FUNCTIONS.get(interaction.when["function"])
    if not function or (function.writes and (function.reads or "values" not in interaction.when)):
        return False
    return [each.spec.keys() for each in interaction.outputs] == [{"values"} if function.reads else set()]


def _values(interaction: Interaction) -> dict[Cell, int]:
    when = interaction.when
    table = FUNCTIONS[when["function"]].table
    values = when.get("values") or interaction.replies[0]["values"]
    kind = bool if table in BIT_TABLES else int
    return {(table, address): kind(value) for address, value in enumerate(values, when["address"])}


def _runs(cells: Sequence[Cell], writes: dict[Cell, set[tuple[int, int]]]) -> Iterator[list[Cell]]:
    """Neighbours that were written together, or not at all."""
    numbered = enumerate(cells)
    for _, run in groupby(numbered, lambda each: (each[1][0], each[1][1] - each[0], writes.get(each[1]))):
        yield [cell for _, cell in run]


def _add_points(
    lesson: Lesson, first: dict[Cell, int], writes: dict[Cell, set[tuple[int, int]]], prefix: str
) -> dict[Cell, Place]:
    places: dict[Cell, Place] = {}
    for run in _runs(sorted(first, key=lambda cell: (TABLES.index(cell[0]), cell[1])), writes):
        (table, address), is_list = run[0], len(run) > 1
        name = f"{prefix}{table.partition('_')[0].removesuffix('s')}_{address}"
        point: Spec = {"name": name, "address": address, **({"count": len(run)} if is_list else {})}
        if table in (COILS, HOLDING_REGISTERS) and run[0] not in writes:
            point["read_only"] = True
        lesson.tables.setdefault(table, []).append(point)
        lesson.state[name] = [first[cell] for cell in run] if is_list else first[run[0]]
        places |= {cell: (name, index if is_list else None) for index, cell in enumerate(run)}
    return places


def _rule(reads: Sequence[Interaction], moving: set[Cell], places: dict[Cell, Place]) -> Spec:
    """For a read in which these cells move."""
    answers, readings, parts = [_values(each) for each in reads], Spec(), []
    for cell in sorted(moving):
        name, index = places[cell]
        readings[name if index is None else f"{name}.{index}"] = [each[cell] for each in answers]
    for name, run in groupby((places[cell] for cell in answers[0]), lambda place: place[0]):
        indexes = [index for _, index in run if index is not None]
        parts.append(f"state.{name}[{indexes[0]}:{indexes[-1] + 1}]" if indexes else f"[state.{name}]")
    reply = {"values": f"{{{{ {' + '.join(parts)} }}}}"}
    return {"when": reads[0].when, "readings": readings, "reply": reply}
