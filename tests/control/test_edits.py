"""An edit of the state changes what its author changed, and keeps what the device changed meanwhile."""

import pytest

from fakelan._control.edits import Conflict, rebased


def light(name, on=False, **more):
    return {"name": name, "on": on, **more}


A, B, C = light("a"), light("b"), light("c")
ONE, TWO = light("x", id=1), light("x", id=2)


@pytest.mark.parametrize(
    ("before", "after", "now", "expected"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 3, "c": 4}, {"a": 2, "b": 3, "c": 4}),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 2}, {}),
        ({"a": 1}, {"a": 2}, {"a": 3}, {"a": 2}),
        ({"a": 1, "b": 1}, {"a": 1.0, "b": True}, {"a": 1, "b": 1}, {"a": 1.0, "b": True}),
        ({}, {"a": {"b": 1}}, {"a": {"c": 1}}, {"a": {"c": 1, "b": 1}}),
        ([0, 0, 9], [9, 0, 9], [0, 0, 0], [9, 0, 0]),
        ([A, B], [light("z"), B], [light("a", True), light("b", True)], [light("z", True), light("b", True)]),
        ([A, A, A], [A, light("z"), A], [light("a", True), A, A], [light("a", True), light("z"), A]),
        ([A, B, C], [A, B, light("z")], [B, C], [B, light("z")]),
        ([A, B], [B], [A, light("b", True), C], [light("b", True), C]),
        ([A], [B, A], [light("a", True)], [B, light("a", True)]),
        ([ONE, TWO], [ONE, light("z", id=2)], [light("x", True, id=2), ONE], [light("z", True, id=2), ONE]),
        ([ONE, TWO], [TWO, ONE], [ONE, light("x", True, id=2)], [light("x", True, id=2), ONE]),
    ],
)
def test_both_changes_are_kept(before, after, now, expected):
    assert repr(rebased(before, after, now)) == repr(expected)


@pytest.mark.parametrize(
    ("before", "after", "now", "cause"),
    [
        (A, light("z"), None, "replaced s "),
        ([ONE, TWO], [light("z", id=1), TWO], [TWO], r"removed s\.0 "),
        ([A, B], [light("z")], [light("a", True), B], r"changed s\.0 "),
        ([ONE, TWO], [ONE, TWO, light("z", id=3)], [TWO, ONE], "reordered s "),
    ],
)
def test_an_edit_that_would_undo_a_change_is_refused(before, after, now, cause):
    with pytest.raises(Conflict, match=cause):
        rebased({"s": before}, {"s": after}, {"s": now})


def test_a_refused_edit_and_a_missing_body_change_nothing(api):
    state = api.get("/devices/plug/state").json()
    edit = {"before": {"gone": {"a": 1}}, "after": {"gone": {"a": 2}, "new": 1}}
    assert api.post("/devices/plug/state/edit", json=edit).status_code == 409
    refusal = api.put("/devices/plug/state")
    assert (refusal.status_code, refusal.json()["error"]) == (400, "request body: there is none; send JSON")
    assert api.get("/devices/plug/state").json() == state
