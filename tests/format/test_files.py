"""Which files of a folder are served, and from where."""

from urllib.parse import quote

import pytest
import requests

import fakelan
from support.wire import exchange


def status(device, path):
    return int(exchange(device, f"GET {path} HTTP/1.1\r\n\r\n".encode()).split()[1])


def test_a_folder_with_only_a_body(lan, folder):
    device = lan.add(folder(files={"status.json": '{"on": true}'}))
    for path in ("/status", "/status.json", "/status?x=1"):
        response = requests.get(device.url + path)
        assert (response.json(), response.headers["Content-Type"]) == ({"on": True}, "application/json")
    assert requests.post(f"{device.url}/status").status_code == 404
    with pytest.raises(fakelan.TrafficError, match=r"status.json\n  method: expected GET, got POST"):
        lan.check()


def test_names_of_every_sort(lan, folder):
    files = {
        "index.html": "i",
        "api/a.xml": "x",
        "api/a.json": "1",
        "é {{ b }}.txt": "b",
        "device.json": '{"a": 1}',
    }
    device = lan.add(folder(files=files))
    paths = ["/", "/api/a", "/api/a.xml", "/é {{ b }}", "/device"]
    assert [requests.get(device.url + path).text for path in paths] == ["i", "1", "x", "b", '{"a": 1}']


def test_what_is_never_served(lan, folder, tmp_path):
    lan.expect_unmatched()
    hidden = [".env", ".git/config", "device.py", "device.yaml~", "sub/device.yaml", "named.txt"]
    hidden += ["#device.yaml#", "device copy.yaml", "device.json.bak", "helper.py"]
    spec = """
        http:
          - {when: GET /guarded?key=1, reply: {file: named.txt}}
          - {when: "GET /pick/{*name}", reply: {file: "{{ request.params.name }}"}}
        """
    root = folder(spec, dict.fromkeys([*hidden, "ok.txt"], "# secret"))
    (tmp_path / "outside.txt").write_text("secret")
    links = {
        "out.txt": tmp_path / "outside.txt",
        "dot.txt": root / ".env",
        "def.txt": root / "device.yaml",
        "up": tmp_path,
    }
    for name, target in {**links, "inside.txt": root / "ok.txt"}.items():
        (root / name).symlink_to(target)
    device, bare = lan.add(root), lan.add(folder(files=dict.fromkeys([*hidden, "ok.txt"], "#"), name="bare"))
    assert [name for name in [*hidden, "ok.txt"] if status(bare, f"/{quote(name)}") == 200] == [
        "named.txt",
        "ok.txt",
    ]
    assert status(device, "/ok.txt") == 404  # a reply may choose it, so only that rule serves it
    assert status(device, "/pick/inside.txt") == status(device, "/pick/ok.txt") == 200
    outside = [
        "../outside.txt",
        "%2e%2e/outside.txt",
        "..%2Foutside.txt",
        "up/outside.txt",
        str(tmp_path / "outside.txt"),
    ]
    for name in [*hidden, "device.yaml", "device", *links, *outside]:
        assert status(device, f"/{quote(name, safe='/%')}") == 404, name
        assert name == "named.txt" or status(device, f"/pick/{quote(name, safe='/%')}") == 404, name


def test_a_state_file_is_served_as_it_is_now(lan, folder):
    device = lan.add(folder("state: {s: {file: status.json, merge: {b: 2}}}", {"status.json": '{"a": 1}'}))
    device.state["s"]["a"] = 5
    assert requests.get(f"{device.url}/status").json() == {"a": 5, "b": 2}


def test_fixtures_lay_data_over_a_device_and_nothing_else(lan, folder):
    root = folder("state: {s: {file: s.json}}\nhttp: {files: false}", {"s.json": "1"})
    dump = folder("nonsense: 1", {"s.json": "2", "device.py": "raise SystemExit"}, name="dump")
    assert (lan.add(root, fixtures=dump).state, lan.add(root).state) == ({"s": 2}, {"s": 1})
    with pytest.raises(fakelan.FixtureError, match=r"reads none of the files in fixtures; it reads s\.json"):
        lan.add(root, fixtures=folder(files={"other.json": "3"}, name="wrong"))
    with pytest.raises(fakelan.FixtureError, match="No such file"):
        lan.add(root, fixtures=root / "missing")


def test_files_as_windows_saves_them(lan, folder):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    spec = "state:\n  s: {file: s.json}\nhttp:\n  - when: GET /t\n    reply:\n      text: |\n"
    spec += "        Küche\n        {{ state.s.name }}\n"
    files = {
        "s.json": saved('{\n"name": "Bad ☀"\n}'),
        "plain.json": saved("[1]"),
        "device.py": saved("a = 'é'\n"),
    }
    device = lan.add(folder(saved(spec), files))
    assert requests.get(f"{device.url}/t").text == "Küche\nBad ☀\n"
    assert requests.get(f"{device.url}/plain").content == b"[1]"


def test_an_edit_is_seen_by_the_next_device(lan, folder):
    assert [lan.add(folder(f"state: {{n: {n}}}")).state["n"] for n in (1, 2)] == [1, 2]


def test_devices_share_nothing_of_device_py(lan, folder):
    code = """
        from fakelan import Reply

        seen = []

        def count(request):
            seen.append(request)
            request.connection["mine"] = request.connection.get("mine", 0) + 1
            request.device.state["total"] = len(seen)
            return Reply(json=request.connection["mine"])
        """
    root = folder("state: {total: 0}\nhttp: [{handler: count}]", {"device.py": code})
    for device in (lan.add(root), lan.add(root)):
        with requests.Session() as session:
            assert [session.get(device.url).json() for _ in range(2)] == [1, 2]
        assert (requests.get(device.url).json(), device.state["total"]) == (1, 3)
    assert not (root / "__pycache__").exists()


def test_a_name_is_looked_for_in_the_projects_folders_first(folder, tmp_path, monkeypatch):
    folder("state: {mine: true}", name="test/fixtures/wled")
    folder(files={"__init__.py": ""}, name="elgato")
    monkeypatch.chdir(tmp_path)
    with fakelan.Lan() as lan:
        assert lan.add("wled").state == {"mine": True}
        assert "mdns" in lan.add("elgato").ports
        with pytest.raises(
            fakelan.FixtureError, match=r"no device 'wlde'.*not under test/fixtures.*not bundled .*wled"
        ):
            lan.add("wlde")


def test_later_devices_of_a_fleet_get_their_own_identity(lan, folder):
    root = folder('state: {id: first}\nfleet: {id: "{{ device.number }} {{ device.mac }}"}')
    assert [lan.add(root).state["id"] for _ in range(3)] == [
        "first",
        "2 02:fa:ce:00:00:02",
        "3 02:fa:ce:00:00:03",
    ]


def test_a_definition_in_json_is_never_data(lan, folder):
    lan.expect_unmatched()
    definition = '{"format": 1, "state": {"password": "secret"}}'
    device = lan.add(folder(files={"device.json": definition, "device.json.bak": definition}))
    dump = folder(files={"device.json": definition, "a.txt": "a"}, name="dump")
    assert status(device, "/device.json") == status(lan.add(fixtures=dump), "/device.json") == 404


@pytest.mark.parametrize("name", ["device.yaml", "device.json"])
def test_a_definition_stands_for_its_folder(lan, folder, name):
    root = folder(files={name: '{"format": 1, "state": {"s": {"file": "s.json"}}}', "s.json": "1"})
    assert lan.add(root / name).state == {"s": 1}
