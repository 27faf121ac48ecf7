"""A save changes only what a recorder wrote, wherever the folder is and however the save ends."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import requests
import yaml

import fakelan
from fakelan._recording import disk
from fakelan._recording.folder import save
from support import needs
from support.captures import contents, entry, har, imported, run
from support.cli import COMMAND, stop
from support.recorder import recording, written

COUNTING = {"http": [{"reply": {"text": "{{ request.path }} {{ count }}"}}]}
OLD_RECORDING = Path(__file__).parents[2] / "test/fixtures/recorded/nginx"


@pytest.fixture
def real(lan):
    return lan.add(COUNTING, name="real", host="127.0.0.2")


@pytest.fixture(params=["command", "test", "import"])
def record(request, real, tmp_path):
    """Records paths into a folder, over what is there, in each of the three ways."""

    def record(folder, *paths):
        if request.param == "command":
            with recording(real.url, folder, "--force") as proxy:
                return [requests.get(proxy.url + path) for path in paths]
        if request.param == "test":
            with fakelan.Lan(record_mode="all") as lan:
                url = lan.add(folder, record=real.url).url
                return [requests.get(url + path) for path in paths]
        capture = har(tmp_path, *(entry(path, requests.get(real.url + path).text) for path in paths))
        assert run("import", capture, "-o", folder, "--force").exit_code == 0

    return record


def get(lan, folder, *paths):
    url = lan.add(folder).url
    return [requests.get(url + path).text for path in paths]


def test_recording_again_keeps_all_that_was_written_by_hand(record, lan, tmp_path):
    plug = tmp_path / "plug"
    record(plug, "/fresh", "/body", "/rule", "/gone", "/marked")
    text = (plug / "device.yaml").read_text()
    text = text.replace("when: GET /rule?", "when: GET /rule?\n    set: {seen: true}")
    text = text.replace("when: GET /marked?", "when: GET /marked?\n    read: true")
    text += "  - {when: GET /mine, reply: {file: bodies/mine.txt}}\n  - reply: {text: other}\n"
    (plug / "device.yaml").write_text(f"# My note\n{text}state: {{seen: false}}\nudp: []\n", newline="\r\n")
    (plug / "bodies/mine.txt").write_text("mine")
    (plug / "bodies/spare.txt").write_text("spare")
    (plug / "bodies/get-body.txt").write_text("edited")
    record(plug, "/fresh", "/body", "/rule", "/new", "/marked")
    paths = "/fresh", "/body", "/rule", "/gone", "/new", "/marked", "/mine"
    assert get(lan, plug, *paths) == [
        "/fresh 6",
        "edited",
        "/rule 3",
        "other",
        "/new 9",
        "/marked 10",
        "mine",
    ]
    text = (plug / "device.yaml").read_text()
    data = yaml.safe_load(text)
    assert (text.startswith("# My note\n"), data["state"], data["udp"]) == (True, {"seen": False}, [])
    assert [rule["when"] for rule in data["http"]["rules"] if rule.get("read")] == ["GET /marked?"]
    assert b"spare" in written(plug)
    assert b"/gone" not in written(plug)
    assert run("check", plug).exit_code == 0


def test_a_setting_that_a_person_changed_or_removed_stays_so(tmp_path):
    plug = imported(har(tmp_path, entry("/a", "1")), "--tls")
    text = (plug / "device.yaml").read_text()
    (plug / "device.yaml").write_text(text.replace("  files: false\n", "").replace("http: 80", "http: 81"))
    imported(har(tmp_path, entry("/b", "2")), "--force")
    data = yaml.safe_load((plug / "device.yaml").read_text())
    assert (data["ports"], list(data["http"])) == ({"http": 81}, ["rules"])


def test_new_line_ends_are_no_edit(lan, tmp_path):
    plug = imported(har(tmp_path, entry("/a", "old\nlines")))
    (plug / "bodies/get-a.txt").write_bytes(b"old\r\nlines\r\n")
    assert get(lan, imported(har(tmp_path, entry("/a", "new")), "--force"), "/a") == ["new"]


@pytest.mark.parametrize("is_old_recording", [False, True])
def test_a_folder_without_a_manifest_is_refused_and_can_be_added_to(real, folder, tmp_path, is_old_recording):
    plug = shutil.copytree(OLD_RECORDING, tmp_path / "old") if is_old_recording else folder("http: [] # mine")
    before = written(plug)
    assert (
        "has no .recorded.json"
        in run("import", har(tmp_path, entry("/a", "1")), "-o", plug, "--force").output
    )
    with fakelan.Lan(record_mode="all") as lan, pytest.raises(fakelan.UsageError, match="written by hand"):
        lan.add(plug, record=real.url)
    assert (written(plug), len(real.journal)) == (before, 0)
    for mode, answer in [("new_episodes", "/a 1"), ("none", "/a 1"), ("all", "/a 2"), ("none", "/a 2")]:
        with fakelan.Lan(record_mode=mode) as lan:
            assert requests.get(lan.add(plug, record=real.url).url + "/a").text == answer
    assert (b"GET /status.json" if is_old_recording else b"# mine") in written(plug)


def test_the_working_directory_and_what_appears_in_it_meanwhile(real, lan, tmp_path):
    identity = tmp_path.stat().st_ino
    with recording(real.url, ".", cwd=tmp_path) as proxy:
        (tmp_path / "device.yaml").write_text("http: [{when: GET /mine, reply: {text: mine}}]")
        for path in ("/a", "/b"):
            requests.get(proxy.url + path)
    assert get(lan, tmp_path, "/mine", "/a", "/b") == ["mine", "/a 1", "/b 2"]
    assert tmp_path.stat().st_ino == identity


def test_a_folder_that_breaks_meanwhile_loses_nothing(real, lan, tmp_path):
    spare = {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    with recording(real.url, tmp_path / "plug", code=1, **spare) as proxy:
        requests.get(f"{proxy.url}/a")
        (tmp_path / "plug/device.yaml").write_text("half: [typed")
        requests.get(f"{proxy.url}/b")
    assert (tmp_path / "plug/device.yaml").read_text() == "half: [typed"
    assert get(lan, proxy.log.split()[-2], "/a", "/b") == ["/a 1", "/b 2"]


@pytest.mark.linux_only("it mounts folders")
def test_a_mount_point_is_saved_into_and_a_read_only_one_refused(tmp_path):
    needs.isolation()
    capture = har(tmp_path, entry("/a", "1"))
    script = """mkdir rw ro && mount -t tmpfs none rw && mount -t tmpfs -o ro none ro || exit 9
        "$@" import "$0" -o rw && ls rw/bodies && exec "$@" record 127.0.0.1:9 -o ro/plug"""
    command = ["unshare", "-rm", "sh", "-c", script, capture, *COMMAND]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["wrote", "rw", "get-a.txt"]
    errors = re.sub(r"(?m)^[\w ]+: \d+%\n", "", done.stderr)  # without the progress of a slow import
    assert (done.returncode, errors) == (1, "Error: can't write ro/plug: Read-only file system\n")


@pytest.mark.parametrize("renames", range(5))
def test_a_save_that_is_cut_short_leaves_a_device_and_is_cleaned_up(lan, tmp_path, monkeypatch, renames):
    plug, rename, done = imported(har(tmp_path, entry("/a", "1"))), Path.replace, []

    def cut_short(source, target):
        if len(done) == renames:
            raise OSError(5, "cut short")
        done.append(rename(source, target))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", cut_short)
        result = run("import", har(tmp_path, entry("/b", "2"), entry("/c", "3")), "-o", plug, "--force")
    assert "cut short" in result.output
    assert get(lan, plug, "/a" if renames < 4 else "/c") in (["1"], ["3"])
    imported(har(tmp_path, entry("/d", "4")), "--force")
    assert list(contents(plug)) == ["bodies/get-d.txt", "device.yaml"]


@pytest.mark.parametrize("name", ["aux", "nul", "com1"])
def test_no_body_gets_a_name_that_windows_keeps_for_a_device(lan, tmp_path, name):
    rule = f"http: [{{when: GET /, reply: {{file: bodies/{name}.txt}}}}]"
    save({"device.yaml": rule.encode(), f"bodies/{name}.txt": b"on"}, tmp_path / "amplifier")
    assert [each.name for each in (tmp_path / "amplifier/bodies").iterdir()] == [f"{name}-2.txt"]
    assert requests.get(lan.add(tmp_path / "amplifier").url).text == "on"


def test_a_second_recorder_is_refused(real, tmp_path):
    with (
        disk.locked(tmp_path / "plug"),
        fakelan.Lan(record_mode="once") as lan,
        pytest.raises(fakelan.UsageError, match="already being recorded"),
    ):
        lan.add(tmp_path / "plug", record=real.url)


def test_recording_goes_on_when_nobody_reads_the_log(real, lan, tmp_path):
    command = [*COMMAND, "record", real.url, "-o", tmp_path / "plug"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.strip() for line in process.stdout if line.startswith("  http"))
            process.stderr.close()
            assert [requests.get(url + path).text for path in ("/a", "/b")] == ["/a 1", "/b 2"]
        finally:
            stop(process)
    assert (process.returncode, get(lan, tmp_path / "plug", "/a", "/b")) == (0, ["/a 1", "/b 2"])


def test_the_log_has_each_path_without_its_secrets(lan, tmp_path):
    real = lan.add(
        {"http": [{"when": "POST /pair", "reply": {"json": {"token": "qzx81mp77"}}}, {"reply": {}}]}
    )
    with recording(real.url, tmp_path / "plug") as proxy:
        requests.get(f"{proxy.url}/unpaired/Kd83hGm2Xv91Qp/x?pin=4711")
        requests.post(f"{proxy.url}/pair")
        requests.get(f"{proxy.url}/api/qzx81mp77/lights")
    lines = proxy.log.splitlines()
    assert lines[:2] == ["#1 GET /unpaired/.../x -> 200, 0 bytes", "#2 POST /pair -> 200, 21 bytes"]
    assert lines[2].startswith("#3 GET /api/")
    assert "/lights -> 200" in lines[2]
    assert "qzx81mp77" not in proxy.log
