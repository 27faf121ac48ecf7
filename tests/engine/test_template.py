import pytest
import requests

import fakelan

STATE = {"doc": {"n": 1, "items": [{"id": 7, "on": True}], "a.b": None}}


@pytest.fixture
def answer(lan):
    def ask(rule, body=None, path="/x/7?q=1"):
        device = lan.add({"state": STATE, "http": [{"when": "POST /x/{id}", **rule}]})
        return requests.post(device.url + path, json=body), device

    return ask


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ request.json.id }}", 1),
        ("{{ request.json.id + 1 }}", 2),
        ("{{ request.json.text }}", "{{ 7 * 7 }}"),
        ("id {{ request.json.id }} is {{ true }} {{ none }} {{ [1] }}", "id 1 is true null [1]"),
        ("{{ state.doc.items.0 }}", {"id": 7, "on": True}),
        ("{{ state.doc['a.b'] }}", None),
        ("{{ (state.doc.items | find(id=request.params.id)).on }}", True),
        ("{{ {'a': {'b': 1}} | merge({'a': {'c': 2}}) }}", {"a": {"b": 1, "c": 2}}),
        ("{{ (state.doc | pick('a.b', 'n', 'none')).values() | list }}", [None, 1]),
        ("{{ [count] }}\n", [1]),
        ("{{ [state.doc['a.b'], 'null', {'a': none}] }}", [None, "null", {"a": None}]),
        ("{{ [[0] * 2] * 2 }}", [[0, 0], [0, 0]]),
        ("{{ state.doc | omit('items', 'a.b') }}", {"n": 1}),
        ("{{ request.json.nope | default(5) }}", 5),
        ("{{ request.query }}", {"q": "1"}),
        ("{{ request.headers['Content-TYPE'] }}", "application/json"),
        ("{{ [count, device.hostname, device.mac] }}", [1, "device.local", "02:fa:ce:00:00:01"]),
        ("{{ ['hi' | base64, ('hi' | sha256)[:4], 60 | date('%H:%M')] }}", ["aGk=", "8f43", "00:01"]),
        ({"key {{ request.json.id }}": ["{{ count }}"]}, {"key 1": [1]}),
        ({"$exact": {"a": "{{ count }}"}}, {"a": "{{ count }}"}),
    ],
)
def test_templates_keep_types(answer, template, expected):
    response, _ = answer({"reply": {"json": template}}, {"id": 1, "text": "{{ 7 * 7 }}"})
    assert (type(response.json()), response.json()) == (type(expected), expected)


def test_let_then_writes_in_the_order_written(answer):
    rule = {
        "let": {"was": "{{ state.doc.n }}"},
        "merge": {"doc": {"n": 2, "gone": 0}},
        "set": {"doc.n": "{{ state.doc.n * 10 }}", "doc.items[id={{ request.params.id }}].on": False},
        "delete": "doc.gone",
        "reply": {"json": "{{ was }}"},
    }
    response, device = answer(rule)
    assert response.json() == 1
    assert device.state["doc"] == {"n": 20, "items": [{"id": 7, "on": False}], "a.b": None}


def test_what_a_client_puts_in_a_path_is_one_step(answer):
    _, device = answer({"set": {"doc.{{ request.json }}": 1}}, "items[id=7].on")
    assert device.state["doc"]["items[id=7].on"] == 1


def test_what_a_client_puts_in_markup_stays_text(answer):
    reply = {"text": "<a>{{ request.json }}</a>", "headers": {"Content-Type": "text/xml"}}
    assert answer({"reply": reply}, "<b>&")[0].text == "<a>&lt;b&gt;&amp;</a>"


def test_python_values_and_files_are_never_templates(lan, folder):
    device = lan.add(folder(files={"page.txt": "{{ 1 }}"}))
    device.on("GET /mine").reply(json="{{ 1 }}")
    assert requests.get(f"{device.url}/page").text == requests.get(f"{device.url}/mine").json() == "{{ 1 }}"


def test_a_recorded_body_takes_set_and_replace(lan, folder):
    spec = """
        http:
          - reply: {file: a.json, set: {id: "{{ request.json }}"}, replace: {192.0.2.1: "{{ device.address }}"}}
        """
    device = lan.add(folder(spec, {"a.json": '{"id": 1, "ws": "ws://192.0.2.1/{{x}}"}'}))
    assert requests.post(device.url, json=9).json() == {"id": 9, "ws": f"ws://{device.address}/{{{{x}}}}"}


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ state.doc.m }}", "state.doc has no 'm'; it has n, items, a.b"),
        ("{{ request.jsn }}", "a request has no 'jsn'"),
        ("{{ request.json.id }}", "the body is not JSON"),
        ("{{ request.json }}", "the body is not JSON"),
        ("{{ state.doc['m'] }}", "undefined"),
        ("a {{ state.doc.m }}", "undefined"),
        ("{{ [state.doc.n, state.doc.m] }}", "undefined"),
        ("{{ {'a': {'b': state.doc.m} } }}", "undefined"),
        ("{{ state.doc.get('items') | map(attribute='idd') | list }}", "undefined"),
        ("{{ state.doc.m | base64 }}", "undefined"),
        ("{{ state.doc.items.0.idd.x }}", "state.doc.items.0 has no 'idd'; it has id, on"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "ran out of fuel"),
    ],
)
def test_a_template_error_fails_the_test(lan, answer, template, cause):
    assert answer({"reply": {"json": template}})[0].status_code == 500
    with pytest.raises(
        fakelan.TrafficError, match=rf"the rule at .*test_template.py.* failed on POST .*\n.*{cause}"
    ):
        lan.check()


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ requst.json }}", "unknown name 'requst'"),
        ("{{ 1 + }}", "syntax error"),
        ("{{ count | nope }}", "unknown filter 'nope'"),
        ("{{ request.query.bri > 100 }}", r"request.query.bri is text: .* add \| int"),
        ('{"a": "{{ count }}"}\n', "JSON inside a string"),
        ("{% if %}", "syntax error"),
        ("{{ state.doc.pop('n') }}", r"can't call pop\(\)"),
    ],
)
def test_a_broken_template_is_refused_on_load(answer, template, cause):
    with pytest.raises(fakelan.FixtureError, match=rf"http\[0\].reply.json: .*{cause}"):
        answer({"reply": {"json": template}})


def test_a_large_document_with_nulls_passes_through_an_expression(answer):
    body = [None] * 100_000
    assert answer({"reply": {"json": "{{ [request.json] }}"}}, body)[0].json() == [body]


def test_multiplying_an_item_does_not_put_a_large_result_on_the_budget(answer):
    response, _ = answer({"reply": {"json": "{{ [request.json[0] * 2, request.json] }}"}}, [1] * 200_000)
    assert response.json() == [2, [1] * 200_000]
