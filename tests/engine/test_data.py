import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakelan import UsageError
from fakelan._engine.data import MISSING, Merge, Select, decode, delta, get, plain, put, same

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(KEYS, VALUES)


@given(DOCUMENTS, DOCUMENTS)
def test_a_merge_leaves_the_old_state_alone_and_merging_again_changes_nothing(old, patch):
    before = copy.deepcopy(old)
    new = Merge().into(old, (), patch)
    assert same(old, before)
    assert Merge().into(new, (), patch) is new
    assert same(Merge().into(old, (), delta(old, new)), new)


@given(DOCUMENTS, KEYS, VALUES)
def test_what_is_put_is_got(root, key, value):
    assert same(get(put(root, (key,), value), (key,)), value)
    assert get(put(root, (key,), MISSING), (key,)) is MISSING


def test_true_is_a_change_from_one():
    assert put({"a": [1]}, ("a",), [True])["a"][0] is True


@pytest.mark.parametrize(
    ("lists", "patch", "expected"),
    [
        ({}, [{"x": 9}], [{"x": 9}]),
        ({"l": "index"}, [{}, {"x": 9}], [{"id": 5, "x": 1}, {"id": 6, "x": 9}]),
        ({"l": "id"}, [{"id": 6, "x": 9}, {"id": 7}], [{"id": 5, "x": 1}, {"id": 6, "x": 9}, {"id": 7}]),
        ({"l": "id"}, {"x": 9}, [{"id": 5, "x": 9}, {"id": 6, "x": 2}]),
    ],
)
def test_lists_merge_as_told(lists, patch, expected):
    old = {"l": [{"id": 5, "x": 1}, {"id": 6, "x": 2}]}
    assert Merge(lists, ["v"]).into(old, (), {"l": patch, "v": True}) == {"l": expected}


def test_refusals():
    with pytest.raises(UsageError, match=r"can't write l\[id=1\].x: l has no item \[id=1\]"):
        put({"l": []}, ("l", Select("id", 1), "x"), 0)
    with pytest.raises(UsageError, match="can't merge null into doc"):
        Merge().into({"doc": {}}, ("doc",), None)
    for value in (b"bytes", {1, 2}, float("nan")):
        with pytest.raises(UsageError, match="is not JSON data"):
            plain([value])
    for depth in (102, 100_000):
        with pytest.raises(UsageError, match="nested more than 100"):
            decode("[" * depth + "]" * depth)
