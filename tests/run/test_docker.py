"""All that can be checked of the Docker files without an engine."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import needs

pytestmark = [pytest.mark.slow, pytest.mark.linux_only("namespaces")]

TOKEN = "sesame"


@pytest.fixture(scope="module")
def root(pytestconfig):
    return pytestconfig.rootpath


def configuration(root, *options, **variables):
    command = [needs.tool("docker-compose"), *options, "config", "--format", "json"]
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def instructions(root):
    lines = (root / "Dockerfile").read_text().splitlines()
    return [line.split(" ", 1) for line in lines if line and not line.startswith("#")]


def test_by_default_only_devices_run_with_no_known_token_and_on_loopback(root):
    ((name, service),) = configuration(root).items()
    assert name == "fakelan"
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
    assert service["environment"] == {"FAKELAN_CONTROL_TOKEN": "", "FAKELAN_JOIN_BROKER": ""}
    assert [volume["read_only"] for volume in service["volumes"]] == [True]


def test_mosquitto_is_an_option_that_devices_may_join(root):
    url = "mqtt://172.29.77.11"
    services = configuration(root, "--profile", "mosquitto", FAKELAN_JOIN_BROKER=url)
    assert services["fakelan"]["environment"]["FAKELAN_JOIN_BROKER"] == url
    assert url.endswith(services["mosquitto"]["networks"]["lan"]["ipv4_address"])
    assert [port["host_ip"] for port in services["mosquitto"]["ports"]] == ["127.0.0.1"]


def test_the_image_does_not_run_as_root(root):
    assert dict(instructions(root))["USER"] == "65534:65534"


@pytest.fixture
def image(root, tmp_path):
    """Follows the Dockerfile, with its folders under another root. Gives that root, and the image's PATH."""
    tools = root / ".tools/image"
    if not (tools / "wheels").is_dir():
        needs.missing("the wheels that .ci/install.d/node-and-compose fetches")
    sent = {line[1:] for line in (root / ".dockerignore").read_text().split() if line.startswith("!")}
    environment = {"PATH": f"{tools}/python/bin", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{tools}/wheels"}
    environment["PIP_CONFIG_FILE"] = os.devnull
    for word, rest in instructions(root):
        rest = re.sub(r"(?<=[ =])/(?=opt/)", f"{tmp_path}/", rest)
        if word == "WORKDIR":
            (folder := tmp_path / rest.lstrip("/")).mkdir()
        elif word == "COPY" and rest.startswith("--from"):
            _, source, target = rest.split()
            assert source == target
            shutil.rmtree(tmp_path / "src")  # the last stage has nothing else of the first
        elif word == "COPY":
            *sources, target = rest.split()
            assert sent >= set(sources)
            for source in sources:
                (shutil.copytree if (root / source).is_dir() else shutil.copy)(root / source, folder / target)
        elif word == "RUN":
            subprocess.run(rest, shell=True, cwd=folder, env=environment, check=True, timeout=300)
        elif word == "ENV":
            path = rest.removeprefix("PATH=").replace("$PATH", os.defpath)
    return tmp_path, path


def test_the_service_answers_another_host_and_the_example_passes_against_it(root, image, hosts, example):
    services = configuration(root, "--profile", "test", FAKELAN_CONTROL_TOKEN=TOKEN)
    service, tests = services["fakelan"], services["tests"]
    address = service["networks"]["lan"]["ipv4_address"]
    server, client = hosts(address, address.rpartition(".")[0] + ".129")
    (top, path), last = image, dict(instructions(root))
    for volume in service["volumes"]:
        shutil.copytree(volume["source"], top / volume["target"].lstrip("/"))
    variables = [f"{name}={value}" for name, value in service["environment"].items()]
    container = [
        *server,
        needs.tool("setpriv"),
        "--bounding-set=-all",
        "env",
        "-i",
        f"PATH={path}",
        *variables,
    ]

    def run(*command, **options):
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    def curl(*arguments):
        return run(*client, needs.tool("curl"), "-sS", "--noproxy", "*", *arguments).stdout

    health = service["healthcheck"]["test"][1:]
    assert "Connection refused" in run(*container, *health).stderr
    command = [*container, *json.loads(last["ENTRYPOINT"]), *service["command"]]
    with subprocess.Popen(command, cwd=top / last["WORKDIR"].lstrip("/"), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            assert run(*container, *health).returncode == 0

            control = tests["environment"]["FAKELAN_CONTROL_URL"]
            assert "needs its token" in curl(f"{control}/api/devices")
            devices = json.loads(curl("-H", f"Authorization: Bearer {TOKEN}", f"{control}/api/devices"))
            assert [device["name"] for device in devices] == ["wled", "elgato", "shelly", "wiz", "nginx"]
            assert {device["host"] for device in devices} == {address}
            published = {(port["target"], port["protocol"]) for port in service["ports"]}
            assert published >= {
                (port, "tcp" if protocol in ("http", "tcp") else "udp")
                for device in devices
                for protocol, port in device["ports"].items()
            }

            done = run(*client, *tests["command"], cwd=example, env={**os.environ, **tests["environment"]})
            assert done.returncode == 0, done.stdout
            assert re.search(r"\bpass 5\b", done.stdout)
        finally:
            process.terminate()
        assert process.wait(30) == 0
