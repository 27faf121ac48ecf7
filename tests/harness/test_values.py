import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakelan import UsageError
from fakelan_harness import Value

TRUE_WORDS = (
    "on true 1 ok active open opening unlocked unlocking running armed arming playing buffering heating "
    "cooling drying fan above_horizon cleaning returning"
)


def test_values_compare_by_type_and_value():
    assert Value.number(1) == Value.number(1.0) == Value("number", 1)
    assert Value.number(1) != Value.boolean(True)
    assert Value.null() == Value.null() != Value.string("")
    assert repr([Value.string("a"), Value.null()]) == "[Value.string('a'), Value.null()]"


@pytest.mark.parametrize("bad", [math.nan, math.inf, True, "1", None, 10**400])
def test_a_number_is_finite_and_no_bool(bad):
    with pytest.raises(UsageError, match="is not a finite number"):
        Value.number(bad)


@pytest.mark.parametrize(("type", "bad"), [("boolean", 1), ("string", 1), ("null", 0)])
def test_a_value_must_fit_its_type(type, bad):
    with pytest.raises(UsageError, match=f"{bad} is not a {type}"):
        Value(type, bad)


def test_an_unknown_type_is_refused():
    with pytest.raises(UsageError, match="unknown value type 'rgb'"):
        Value("rgb", 1)
    with pytest.raises(UsageError, match="unknown value type 'rgb'"):
        Value.number(1).to("rgb")


def test_minus_zero_is_zero():
    assert math.copysign(1, Value.number(-0.0).value) == 1


@pytest.mark.parametrize(
    ("value", "target", "expected"),
    [
        (Value.string(" x "), "string", Value.string(" x ")),
        (Value.string("x"), "any", Value.string("x")),
        (Value.number(3), "null", Value.null()),
        (Value.null(), "boolean", Value.boolean(False)),
        (Value.null(), "number", Value.number(0)),
        (Value.null(), "string", Value.string("")),
        (Value.number(-0.1), "boolean", Value.boolean(True)),
        (Value.number(0), "boolean", Value.boolean(False)),
        (Value.boolean(True), "number", Value.number(1)),
        (Value.boolean(False), "number", Value.number(0)),
        (Value.boolean(True), "string", Value.string("true")),
        (Value.boolean(False), "string", Value.string("false")),
    ],
)
def test_conversion(value, target, expected):
    assert value.to(target) == expected


def test_true_words():
    assert all(Value.string(f" {word.upper()}\n").to("boolean").value for word in TRUE_WORDS.split())
    assert not any(Value.string(word).to("boolean").value for word in ["yes", "", "off", "2", "only"])


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (42, "42"),
        (42.0, "42"),
        (100, "100"),
        (1 / 3, "0.33333"),
        (1.000005, "1.00001"),
        (0.000025, "0.00003"),
        (-1.5, "-1.5"),
        (-0.000001, "0"),
        (1e-7, "0"),
    ],
)
def test_number_to_text(number, text):
    assert Value.number(number).to("string") == Value.string(text)


@pytest.mark.parametrize(
    ("text", "number"),
    {
        " 1 000_000 ": 1e6,
        "50 %": 0.5,
        "$5": 5,
        "5,5 €": 5.5,
        "$5€": 0,
        "1.234,5": 1234.5,
        "1,234.5": 1234.5,
        "1,234,567": 1234567,
        "1.234.567": 1234567,
        "1.23.4": 0,
        "12.500": 12.5,
        "12,5": 12.5,
        "-1e3": -1000,
        "+2.5E-1": 0.25,
        ".5": 0,
        "3 kW": 0,
        "nan": 0,
        "1e999": 0,
        "": 0,
    }.items(),
)
def test_text_to_number(text, number):
    assert Value.string(text).to("number") == Value.number(number)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text().map(Value.string)
    | st.text("0123456789.,%$e-").map(Value.string)
    | st.floats(allow_nan=False, allow_infinity=False).map(Value.number),
    st.sampled_from(["boolean", "number", "string", "null"]),
)
def test_conversion_never_raises(value, target):
    assert value.to(target).type == target
