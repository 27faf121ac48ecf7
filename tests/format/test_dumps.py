"""One definition over many dumps, and devices that extend others."""

import pytest
import requests

from fakelan import FixtureError

INVERTER = """
    model_files: [info.json, battery.json, "api_*"]
    state:
      info: {file: info.json}
      battery: {file: battery.json, merge: {level: 1}}
      production: {file: api_production, type: json}
    http:
      documents: {/battery: battery, /production: production}
      rules:
        - when: GET /info
          reply: {file: info.json}
        - when: GET /battery/raw
          reply: {file: battery.json}
        - when: GET /api/{name}
          reply: {file: "api_{{ request.params.name }}"}
      fallback: {status: 404, json: {error: unknown}}
"""
LARGE = {
    "info.json": '{"model": "large"}',
    "battery.json": "{}",
    "api_production": '{"w": 9}',
    "api_meter": "1",
}


@pytest.fixture
def small(folder):
    return folder(files={"info.json": '{"model": "small"}', "api_production": '{ "w": 2 }'}, name="small")


@pytest.mark.parametrize("own", [LARGE, {}], ids=["with its own dump", "with none"])
def test_what_a_dump_lacks_is_absent_and_no_failure(lan, folder, small, own):
    device = lan.add(folder(INVERTER, own), fixtures=small)
    assert requests.get(f"{device.url}/info").json() == {"model": "small"}
    for path in ("/battery", "/battery/raw", "/api/meter"):
        reply = requests.get(device.url + path)
        assert (reply.status_code, reply.json()) == (404, {"error": "unknown"})
    assert (device.state["battery"], device.journal.unmatched) == (None, [])
    lan.expect_unmatched()
    requests.get(f"{device.url}/other")
    assert len(device.journal.unmatched) == 1


def test_a_file_that_only_another_model_serves_is_absent(lan, folder, small):
    device = lan.add(folder('model_files: ["*.json"]', LARGE), fixtures=small)
    assert requests.get(f"{device.url}/battery").status_code == 404
    assert requests.get(f"{device.url}/api_meter").text == "1"


def test_a_dump_with_no_extension_is_state(lan, folder, small):
    device = lan.add(folder(INVERTER), fixtures=small)
    reply = requests.get(f"{device.url}/api/production")
    assert (reply.text, reply.headers["Content-Type"]) == ('{ "w": 2 }', "application/json")
    device.state["production"]["w"] = 5
    assert requests.get(f"{device.url}/api/production").json() == {"w": 5}


def test_a_dump_may_be_one_file(lan, folder, small):
    plug = folder("{model_files: [plug.json], state: {all: {file: plug.json}}}")
    assert lan.add(plug, fixtures=small / "info.json").state["all"] == {"model": "small"}
    with pytest.raises(FixtureError, match="must name the one file"):
        lan.add(folder(INVERTER), fixtures=small / "info.json")


def test_a_dump_with_none_of_the_model_files_is_refused(lan, folder):
    with pytest.raises(FixtureError, match="none of lamp's model_files"):
        lan.add(folder(INVERTER, LARGE), fixtures=folder(files={"README.txt": "x"}, name="other"))


def test_an_extension_changes_only_what_it_says(lan, folder):
    device = lan.add(
        folder("""
            extends: elgato
            state: {info: {displayName: Mine}, extra: 1}
            http:
              - when: GET /elgato/lights/settings
                reply: {status: 503}
        """)
    )
    assert requests.get(f"{device.url}/elgato/lights/settings").status_code == 503
    info = requests.get(f"{device.url}/elgato/accessory-info").json()
    assert (info["displayName"], info["hardwareBoardType"]) == (
        "Mine",
        lan.add("elgato").state["info"]["hardwareBoardType"],
    )
    assert (
        requests.put(f"{device.url}/elgato/lights", json={"lights": [{"on": 1}]}).json()["lights"][0]["on"]
        == 1
    )


async def test_an_extension_keeps_the_code_and_the_endpoints_of_its_base(lan, folder):
    from websockets.asyncio.client import connect

    rule = "{when: {json: {method: Mine}}, reply: {text: mine}}"
    device = lan.add(folder(f"{{extends: shelly, websocket: {{rules: [{rule}]}}}}", name="shelly"))
    async with connect(f"ws://{device.host}:{device.port}/rpc") as socket:
        for method, answer in (("Mine", "mine"), ("Shelly.GetStatus", "switch:0")):
            await socket.send(f'{{"id": 1, "src": "me", "method": "{method}"}}')
            assert answer in await socket.recv()


def test_a_model_folder_takes_no_model_file_from_its_base(lan, folder, small):
    folder(INVERTER, LARGE, name="inverter")
    (small / "device.yaml").write_text("extends: inverter")
    device = lan.add(small)
    assert (device.state["info"], device.state["battery"]) == ({"model": "small"}, None)


@pytest.mark.parametrize(
    ("base", "child", "error"),
    [
        (
            "\nhttp:\n  - when: GET /\n    reply: {stauts: 1}",
            "http: [{when: GET /a}]",
            r"base/device.yaml:3: http\[0\]",
        ),
        (
            "http: [{when: GET /}]",
            "http: [{when: GET /a, replie: 1}]",
            r"lamp/device.yaml:2: http\[0\].replie",
        ),
        ("extends: lamp", "", "extends this device in turn"),
        ("extends: nobody", "", "base/device.yaml:1: extends: no device 'nobody'"),
    ],
)
def test_a_mistake_names_the_file_that_has_it(lan, folder, base, child, error):
    folder(base, name="base")
    with pytest.raises(FixtureError, match=error):
        lan.add(folder(f"extends: ../base\n{child}"))


def test_plain_data_extends_nothing_since_it_runs_no_code(lan):
    with pytest.raises(FixtureError, match="only the device file of a folder"):
        lan.add({"extends": "shelly"})
