"""Mappings, and requests that WireMock and fakelan must answer alike. No answer is written here.

A row's `@` stands for a path of its own. A request is a line, or a line with a body and headers.
"""

FILES = {"a.txt": "from a file", "plain.json": "{}", "deep/index.html": "<p>", "deep/two words.txt": "2"}


def row(request, *calls, **more):
    return [{"request": request, "response": {"body": "hit"}, **more}], calls


def body(test, *bodies):
    return row({"urlPath": "@", "bodyPatterns": [test]}, *(("POST @", each) for each in bodies))


def query(test, *queries):
    return row({"urlPath": "@", "queryParameters": {"id": test}}, *(f"GET @{each}" for each in queries))


def header(test, *lists):
    calls = (("GET @", "", [("x-id", value) for value in values]) for values in lists)
    return row({"urlPath": "@", "headers": {"X-Id": test}}, *calls)


def path(key, value, *targets, **more):
    return row({key: f"@{value}", **more}, *(f"GET @{each}" for each in targets))


def reply(**response):
    return [{"request": {"url": "@"}, "response": response}], ["GET @"]


def step(name, target, state, new=None):
    mapping = {"request": {"url": target}, "response": {"body": f"{name} {state}"}, "scenarioName": name}
    return mapping | {"requiredScenarioState": state, "newScenarioState": new}


IDS = ("", "?id=", "?id=1", "?id=2", "?id=1&id=2", "?id=2&id=1", "?id=2&id=2", "?id=1&id=2&id=3", "?id=%32")
LISTS = ('{"a": [1, 2]}', '{"a": [2, 1]}', '{"a": [1, 2, 3]}', '{"a": [3, 2, 1]}', '{"a": [1, 2], "b": 1}')
LISTS += (
    '{"a": [1]}',
    '{"a": [1.0, 2]}',
    '{"a": ["1", 2]}',
    '{"a": [true, 2]}',
    '{"a": {"0": 1, "1": 2}}',
    "",
    "x",
)
VALUES = tuple(
    f'{{"a": {each}}}' for each in ("1", '"1"', '"x"', "true", "null", "[]", '["x", 1]', "{}", '""')
)
VALUES += ("{}", "[]", "", '[{"a": "x"}]', '{"a": {"b": 1}}', '{"a": [{"b": 2}, {"b": 1}]}')
XML = '<s:a xmlns:s="urn:x" k="1" l="2"><b>1</b><b>2</b><c/></s:a>'
FORM = [("Content-Type", "application/x-www-form-urlencoded")]
ONE, TWO = {"equalTo": "1"}, {"equalTo": "2"}

TABLE = [
    row({"method": "GET_OR_HEAD", "url": "@"}, "GET @", "HEAD @", "POST @"),
    row({"method": "ANY", "url": "@", "urlPath": None, "headers": None}, "GET @", "DELETE @", "GET @?a=1"),
    row({"method": "PUT", "urlPath": "@"}, "PUT @?a=1", "POST @", "PUT @/"),
    path("url", "?a=1&b=2", "?a=1&b=2", "?b=2&a=1", "?a=1", ""),
    path("url", "/a%20b?c=d+e", "/a%20b?c=d+e", "/a%20b?c=d%20e"),
    path("urlPath", "/a%3Ab", "/a%3Ab", "/a:b"),
    path("urlPathPattern", "/living%20room", "/living%20room", "/living%20room?a", "/living"),
    path("urlPathPattern", r"/\d+|@/x", "/1", "/1/2", "/x", "/a"),
    path("urlPathPattern", r"/\p{Alpha}+\Q.*\E[\p{Digit}_]", "/ab.*1", "/abc1", "/1.*1"),
    path("urlPathPattern", r"/(?<id>[^/]+)/\1", "/a/a", "/a/b"),
    row({"urlPathPattern": "(?i)@/a"}, "GET @/A", "GET @/b"),
    path("urlPattern", r"/\S+", "/1?x=1", "/1", "/"),
    path("urlPattern", r"/a\?x=[0-9]+", "/a?x=1", "/a?x=1&y=2", "/a"),
    path("urlPattern", "/[a-z]+", "/a", "/a?b"),
    path("urlPathTemplate", "/{user-id}/x", "/1/x", "/1/x?a", "//x", "/1/2/x", "/a%20b/x"),
    path("urlPathTemplate", "/**/x", "/1/x", "/1/2/x", "/x", "/1/y"),
    path("urlPathTemplate", "/{a}.{a}/**", "/1.2/", "/1.2/3/4", "/12/3"),
    path(
        "urlPathTemplate",
        "/{a}/{b}",
        "/1/22",
        "/2/22",
        "/1/x",
        pathParameters={"a": ONE, "b": {"matches": r"\d+"}},
    ),
    *(
        query(test, *IDS)
        for test in (TWO, {"equalTo": ""}, {"matches": "[12]"}, {"contains": "2"}, {"absent": True})
    ),
    *(query(test, *IDS) for test in ({"doesNotMatch": "1"}, {"doesNotContain": "1"}, {"not": ONE})),
    *(query({word: [ONE, {"absent": True}]}, *IDS) for word in ("and", "or")),
    *(
        query({word: tests}, *IDS)
        for word in ("hasExactly", "includes")
        for tests in ([TWO], [ONE, TWO], [TWO, TWO])
    ),
    header({"equalTo": "a"}, [], ["a"], ["A"], ["b", "a"], ["b, a"]),
    header({"equalTo": "a", "caseInsensitive": True}, ["A"], ["ab"]),
    header({"hasExactly": [ONE, TWO]}, ["2", "1"], ["1, 2"], ["1"]),
    header({"absent": True}, [], ["a"]),
    row(
        {"urlPath": "@", "basicAuth": {"username": "a", "password": "b"}},
        *(("GET @", "", [("Authorization", each)]) for each in ("Basic YTpi", "Basic YTpj")),
    ),
    row({"urlPath": "@", "formParameters": {"id": TWO}}, *(("POST @", each[1:], FORM) for each in IDS)),
    row(
        {"urlPath": "@", "cookies": {"a": {"equalTo": "1"}, "b": {"absent": True}}},
        *(("GET @", "", [("Cookie", each)]) for each in ("a=1", "c=2; a=1", "a=12", "ca=1", "a=1; b=2")),
    ),
    row(
        {"urlPath": "@", "basicAuthCredentials": {"username": "a", "password": "b"}},
        *(("GET @", "", [("Authorization", each)]) for each in ("Basic YTpi", "Basic YTpj")),
    ),
    *(
        body(
            {"equalToJson": '{"a": [1, 2]}', "ignoreArrayOrder": order, "ignoreExtraElements": extra}, *LISTS
        )
        for order, extra in ((None, None), (False, False), (True, None), (None, True), (True, True))
    ),
    body(
        {"equalToJson": [{"a": 1}, {"a": 1, "b": 2}], "ignoreArrayOrder": True, "ignoreExtraElements": True},
        '[{"a": 1, "b": 2}, {"a": 1}]',
        '[{"a": 1, "b": 2}]',
        '[{"a": 1}, {"a": 1}]',
    ),
    *(
        body(
            {"equalToJson": {"a": {"$regex": "x"}}, "ignoreExtraElements": extra},
            '{"a": {"$regex": "x"}}',
            *VALUES,
        )
        for extra in (False, True)
    ),
    body({"equalToJson": "{'a': 'x' /* typed by hand */}"}, *VALUES),
    *(
        body({"equalToJson": {"a": f"${{json-unit.{name}"}}, *VALUES)
        for name in ("ignore}", "any-string}", "any-number}", "any-boolean}", "regex}[0-9]")
    ),
    body(
        {"equalToJson": {"a": "${json-unit.ignore-element}", "b": 1}, "ignoreExtraElements": True},
        '{"b": 1}',
        '{"a": 2, "b": 1}',
        '{"a": 2}',
    ),
    *(
        body({"matchesJsonPath": test}, *VALUES)
        for test in (
            "$.a",
            "a",
            "$['a'].b",
            "$.a[1]",
            "$[?(@.a == 'x')]",
            "$[?(@.a == 1)]",
            "$.a[?(@.b == 1)]",
            "$[?(@.a)]",
        )
    ),
    *(
        body({"matchesJsonPath": {"expression": "$.a", **test}}, *VALUES)
        for test in (
            ONE,
            {"equalTo": "x"},
            {"equalTo": "true"},
            {"contains": "x"},
            {"matches": "[a-z]+"},
            {"absent": True},
        )
    ),
    body(
        {"equalToXml": XML},
        XML,
        XML.replace("s:", "t:").replace(":s", ":t"),
        '<s:a l="2" k="1" xmlns:s="urn:x">\n <!-- c --><c></c><b> 1 </b><b>2</b></s:a>',
        *(
            XML.replace(old, new)
            for old, new in (("1</b><b>2", "2</b><b>1"), ("urn:x", "urn:y"), ('"2"', '"3"'))
        ),
        "",
    ),
    *(
        body(test, "", "a", "a\nb", "Küche")
        for test in (
            {"equalTo": "a"},
            {"matches": "a.*"},
            {"matches": ".*"},
            {"matches": r"\w+"},
            {"contains": "ü"},
        )
    ),
    *(
        body(test, "", "a", "b")
        for test in ({"doesNotContain": "a"}, {"absent": True}, {"binaryEqualTo": "YQ=="})
    ),
    *(
        body(test, "", "a")
        for test in ({"anything": "anything"}, {"equalTo": ""}, {"not": {"matches": ".*"}})
    ),
    row(
        {"urlPath": "@", "bodyPatterns": [{"contains": "a"}, {"contains": "b"}]},
        ("POST @", "ab"),
        ("POST @", "a"),
    ),
    reply(body="inline", bodyFileName="a.txt"),
    reply(body="", bodyFileName="a.txt"),
    reply(jsonBody={"a": "ü"}, bodyFileName="a.txt"),
    reply(body="text", jsonBody=1, base64Body="YQ=="),
    reply(jsonBody=1, base64Body="YQ=="),
    reply(jsonBody=None, base64Body="YQ=="),
    reply(jsonBody="text"),
    reply(jsonBody=False),
    reply(bodyFileName="deep/two words.txt", status=201),
    reply(body="{{ 1 }}", headers={"X-Id": ["a", "b"]}),
    reply(body="no template", transformers=["response-template"]),
    reply(status=204),
    *(reply(fault=name) for name in ("EMPTY_RESPONSE", "MALFORMED_RESPONSE_CHUNK", "RANDOM_DATA_THEN_CLOSE")),
    reply(fault="CONNECTION_RESET_BY_PEER"),
    *(
        (
            [
                {"request": {"url": "@"}, "response": {"body": str(n)}, "priority": p}
                for n, p in enumerate(pair)
            ],
            ["GET @"],
        )
        for pair in ((0, 1), (None, None), (None, 6), (4, None), (-1, 0))
    ),
    (
        [
            step(name, f"@/{n}", *states)
            for n, name in enumerate(("a-b", "a b", "a.b", "{{a}}"))
            for states in (("Started", "on"), ("on", "Started"))
        ],
        [f"GET @/{n}" for n in (0, 1, 2, 3, 0, 0, 1, 2, 3)],
    ),
    ([], [f"GET /{name}" for name in ("a.txt", "plain.json?a=1", "deep/", "deep/two%20words.txt", "b.txt")]),
    ([], ["POST /a.txt"]),
]
