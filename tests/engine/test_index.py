import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakelan._engine.match import Equal
from fakelan._engine.message import Message, Reading
from fakelan._engine.rules import Rules, Uses
from fakelan._format.sources import from_data

NAMES = st.sampled_from("abc")
SCALARS = st.sampled_from([0, 1, True, "1", None])
PATHS = st.sampled_from(["/a", "/a/b", "/b/b", "/a/c"])
WHENS = st.fixed_dictionaries(
    {},
    optional={
        "method": st.sampled_from(["GET", "PUT"]),
        "path": PATHS | st.sampled_from(["/a/{x}", "/{x}/b", "/a{*rest}", {"$regex": "b"}]),
        "query": st.dictionaries(NAMES, NAMES, max_size=2),
        "json": st.dictionaries(NAMES, SCALARS | st.dictionaries(NAMES, SCALARS), max_size=2),
    },
)


def request(method, target, body=None):
    return Reading(Message(json.dumps(body).encode(), protocol="http", method=method, target=target))


def found(fixture, message):
    return list(Rules(fixture.layer, fixture.index).find(message, Uses()))


@given(st.lists(WHENS, min_size=5, max_size=40), st.data())
def test_the_index_finds_what_trying_every_rule_would(whens, data):
    fixture = from_data({"http": [{"when": when} for when in whens]}, "test")
    for when in whens[:10]:
        query = "&".join(f"{name}={value}" for name, value in when.get("query", {}).items())
        message = request(when.get("method", "GET"), f"{data.draw(PATHS)}?{query}", when.get("json"))
        fitting = [rule for rule in fixture.layer.rules if rule.matcher.fits(message)]
        assert found(fixture, message) == fitting
        assert fitting == [rule for rule in fixture.layer.rules if not rule.matcher.failures(message, {})]


@pytest.mark.parametrize(
    ("when", "message"),
    [
        (lambda n: f"GET /item/{n}", request("GET", "/item/777")),
        (lambda n: f"GET /item/{n}/{{field}}", request("GET", "/item/777/x")),
        (lambda n: f"GET /item?id={n}", request("GET", "/item?id=777")),
        (lambda n: {"path": "/", "query": {"id": n}}, request("GET", "/?id=777&more")),
        (lambda n: {"json": {"params": {"id": n}}}, request("PUT", "/", {"params": {"id": 777}})),
        (lambda n: {"json": {f"key{n}": 1}}, request("PUT", "/", {"key777": 1})),
        (lambda n: {"json": {"$exact": {"id": n}}}, request("PUT", "/", {"id": 777})),
    ],
)
def test_among_a_thousand_rules_few_are_tried(when, message, monkeypatch):
    fixture = from_data({"http": [{"when": when(n)} for n in range(1000)]}, "test")
    tried, holds = [], Equal.holds
    monkeypatch.setattr(Equal, "holds", lambda self, message: tried.append(self) or holds(self, message))
    assert [rule.order for rule in found(fixture, message)] == [777]
    assert 0 < len(tried) <= 4
