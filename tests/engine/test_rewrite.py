"""What is added to a template's source changes only what it is meant to."""

import pytest

from fakelan._engine import jinja
from fakelan._engine.data import encode
from fakelan._engine.message import Message
from fakelan._engine.template import Compiler, TemplateError

STATE = {"t": 21.0, "n": 2, "all": [1.0, 2], "doc": {"a": 1}, "registers": {"40000": 7}}


def render(template):
    return Compiler().value(template)({"state": STATE})


@pytest.mark.parametrize(
    ("template", "as_json"),
    [
        ("{{ state.t }} {{ state.t + 1 }} {{ state.n + 1 }}", '"21.0 22.0 3"'),
        ("is {{ [state.t, {'a': 1.0}] }} {{ state.all | list }}", r'"is [21.0,{\"a\":1.0}] [1.0,2]"'),
        ("{{ state.t + 1 }}", "22.0"),
        ("{{ state['t'] }}", "21.0"),
        ("{{ [state.n, {'t': state.t}, state.all | reverse | list] }}", '[2,{"t":21.0},[2,1.0]]'),
        ("{{ state.doc | merge({'t': state.t}) }}", '{"a":1,"t":21.0}'),
        ("{{ {'t': state.t, 'u': 0} | pick('t') }}", '{"t":21.0}'),
        ("{{ [{'t': 1}, state] | find(t=state.t) | pick('n') }}", '{"n":2}'),
        ("{{ [20.6 | round, 20.6 | round(0), 4 // 2, 4 / 2] }}", "[21,21.0,2,2.0]"),
    ],
)
def test_a_whole_float_stays_a_float(template, as_json):
    assert encode(render(template)).decode() == as_json


@pytest.mark.parametrize(
    "expression",
    [
        "state.registers[40000]",
        "state.registers['40000']",
        "state.registers[39998 + state.n]",
        "state.registers.40000 + 0",
        "state.registers.get(40000, 0)",
        "7 if 40000 in state.registers and 40001 not in state.registers else 0",
        "(state.registers | pick(40000))[40000]",
        "{40000: 7}[40000]",
    ],
)
def test_a_number_finds_the_key_that_spells_it(expression):
    assert (render(f"{{{{ {expression} }}}}"), render(f"={{{{ {expression} }}}}")) == (7, "=7")


@pytest.mark.parametrize(
    "template",
    [
        "a {{- [1] | first -}} b {{ 2 * -3 * 1e-1 * 10 }} {{ 7 // 2 * 2 % 4 ~ 'x' * 2 }} {{ 2 * 3 is odd }}",
        "{# {{ [ #}{% raw %}{{ a * b }}{% endraw %} {{ '}} * [' ~ \"\\\"\" }} {{ {'a': {'b': 1}}.a.b }}",
        "{% for k, v in state.doc | items if v * 2 in [2] -%}\n {{ k }}{{ loop.index }}{% else %}-{% endfor %}",
        "{% macro m(a, b=2 * 2) %}{{ a * b }}{{ caller(1) }}{% endmacro %}{% call(x) m(*[3]) %}{{ x }}{% endcall %}",
        "{% set a, b = 1, 2 %}{% set c | upper %}x{% endset %}{% with d = a * b, e = c %}{{ d }}{{ e }}{% endwith %}",
        "{% filter indent(2) | tojson(2) %}a\nb{% endfilter %} {{ 'abc'[1:] }}{{ state.all[-1] }}{{ (1 if 0) }}",
        "{{ '{:>4}'.format(1) }} {{ [1] | map('string') | join }} {{ state.doc | tojson(indent=2) }}",
        "{% for x in [[1], 2] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %} {{ 1 is in [1] }}",
    ],
)
def test_all_else_renders_as_it_was_written(template):
    as_written = jinja._environment("strict").render_str(template, state=STATE)
    assert jinja.Text(template, markup=False).render({"state": STATE}) == as_written


def doubled(start, step):
    loop = f"{{% for _ in range(99) %}}{{% set n.s = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(s={start}) %}}{loop}{{{{ n.s }}}}"


@pytest.mark.parametrize(
    "template",
    [
        "{{ [[1]] | tojson(indent=1000) }}",
        "{{ [[1]] | map('tojson', 1000) | list }}",
        "{{ range(9) | batch(1) | map('batch', 1000, 0) | list }}",
        "{{ range(9) | map(attribute='x', default='x' * 2000) | join }}",
        "{{ '{:200000000}'.format(1) }}",
        "{% if ([[0] * 999] * 999) | string %}{% endif %}",
        "{{ (200 * ['x' * 10**6]) | length }}",
        doubled("'x' * 10**5", "[n.s, n.s]"),
        "{% macro m(a) %}{{ m({'a': a, 'b': a}) }}{% endmacro %}{{ m('x' * 10**5) }}",
    ],
)
def test_a_value_far_larger_than_the_input_is_refused(template):
    with pytest.raises(TemplateError, match="over the limit of"):
        render(template)


def test_data_that_doubles_each_time_is_refused():
    state, double = {"s": "x" * 10**6}, Compiler().value(["{{ state.s }}", "{{ state.s }}"])
    for _ in range(7):
        state = {"s": double({"state": state})}
    with pytest.raises(Exception, match="over the limit of"):
        double({"state": state})


def test_a_body_can_be_padded_within_the_limit():
    def padded(call):
        return Compiler().value(f"{{{{ request.body.{call} | length }}}}")({"request": Message(b"7\t")})

    assert [padded("zfill(4)"), padded("ljust(6)"), padded("expandtabs(3)")] == [4, 6, 3]
    for call in ("center(10**11)", "expandtabs(tabsize=1000)"):
        with pytest.raises(TemplateError, match="limit"):
            padded(call)
