"""The operators that combine patterns."""

import pytest
import requests

from fakelan import FixtureError

LIGHTS = {"$json": {"ids": {"$includes": [{"$type": "number"}, 1], "$size": 2}}}
CASES = [
    ({"method": {"$any": ["POST", "PUT"]}, "text": {"$not": "b"}}, ("/", "a"), ("/", "b")),
    ({"query": {"id": {"$includes": [2]}}}, ("/?id=1&id=2", ""), ("/?id=1", "")),
    ({"query": {"id": {"$size": 1}}}, ("/?id=12", ""), ("/?id=1&id=2", "")),
    ({"path": {"$raw": "/a%3Ab"}}, ("/a%3Ab?c", ""), ("/a:b", "")),
    ({"path": {"$target": {"$regex": r"a\?b$"}}}, ("/a?b", ""), ("/a?bc", "")),
    ({"text": LIGHTS}, ("/", '{"ids": [1, 2]}'), ("/", '{"ids": [1, "2"]}')),
    ({"text": {"$json": {"$keys": {"$regex": "a"}}}}, ("/", '{"$regex": "a"}'), ("/", '"a"')),
    ({"text": {"$xml": "<a><b>1</b><c/></a>"}}, ("/", "<a> <c/><b>1</b></a>"), ("/", "<a><b>2</b><c/></a>")),
    ({"json": {"$any": [1]}}, ("/", '{"$any": [1]}'), ("/", "1")),
]


@pytest.mark.parametrize(("when", "hit", "miss"), CASES)
def test_an_operator_tells_a_hit_from_a_miss(lan, when, hit, miss):
    device = lan.add({"http": [{"when": when}, {"reply": {"status": 418}}]})
    assert [requests.post(device.url + target, body).status_code for target, body in (hit, miss)] == [
        200,
        418,
    ]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [({"$some": 1}, "expected one of"), ({"$any": 1}, "can't take 1"), ({"$xml": "<"}, "xml")],
)
def test_a_wrong_operator_is_refused(lan, pattern, cause):
    with pytest.raises(FixtureError, match=cause):
        lan.add({"http": [{"when": {"text": pattern}}]})
