"""Node and Python programs get the LAN's names, real ports, discovery and guard."""

import re

import pytest

from fakelan import TrafficError
from support import needs

pytestmark = pytest.mark.posix_only("programs on the clock and the LAN are not supported on Windows yet")

CLOUD = {"ports": {"http": 443}, "http": [{"when": "GET /", "reply": {"text": "hello"}}]}
FETCH = {
    "node": "for (const url of process.env.URLS.split(' '))"
    " console.log(await fetch(url).then((reply) => reply.status, (error) => 'failed: ' + error.cause.message))",
    "python": """
        import os, urllib.request
        for url in os.environ["URLS"].split():
            try:
                print(urllib.request.urlopen(url).status)
            except OSError as error:
                print("failed:", error)
    """,
}
BROADCAST = {
    "node": """
        import dgram from "node:dgram";
        const socket = dgram.createSocket("udp4");
        socket.on("message", (data, { port }) => console.log(port, JSON.parse(data).result.mac));
        socket.bind(() => {
          socket.setBroadcast(true);
          socket.send('{"method":"getSystemConfig","params":{}}', 38899, "255.255.255.255");
        });
    """,
    "python": """
        import json, socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sock.sendto(b'{"method":"getSystemConfig","params":{}}', ("255.255.255.255", 38899))
        while True:
            data, (_, port) = sock.recvfrom(2000)
            print(port, json.loads(data)["result"]["mac"])
    """,
}


@pytest.fixture(autouse=True)
def _isolated():
    needs.isolation()


@pytest.fixture(params=["node", "python"])
def language(request):
    return request.param


@pytest.fixture
def fetch(request, language):
    def fetch(*urls):
        program = request.getfixturevalue(language)(FETCH[language], env={"URLS": " ".join(urls)})
        assert program.wait() == 0
        return program.output

    return fetch


def test_names_and_real_ports_lead_to_the_devices(lan, fetch):
    lights = [lan.add("wled"), lan.add("wled")]
    assert fetch("http://wled.local/json/info", "http://wled-2.local/json/state") == ["200", "200"]
    assert [[entry.request.path for entry in light.journal.find()] for light in lights] == [
        ["/json/info"],
        ["/json/state"],
    ]


def test_a_certificate_is_trusted_under_hostnames_only(lan, fetch):
    cloud = lan.add(CLOUD, tls=True, hostnames=["api.vendor.example"])
    lan.expect_unmatched()
    trusted, untrusted = fetch("https://api.vendor.example/", cloud.url)
    assert trusted == "200"
    assert "certificate" in untrusted


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("http://192.0.2.1/", "a connection to 192.0.2.1:80"),
        ("http://vendor.example/", "a look-up of vendor.example"),
    ],
)
def test_the_guard_blocks_the_rest_and_fails_the_test(lan, language, fetch, url, text):
    assert fetch(url)[0].startswith("failed")
    assert re.search(rf"{language}[\d.]* fakelan blocked {text}", lan.report())
    with pytest.raises(TrafficError, match=f"blocked {text}"):
        lan.check()


def test_a_broadcast_finds_every_device(lan, clock, request, language):
    for mac in ("02aa00000001", "02aa00000002"):
        lan.add("wiz").on(json={"method": "getSystemConfig"}).reply(json={"result": {"mac": mac}})
    program = request.getfixturevalue(language)(BROADCAST[language])
    assert sorted(program.output) == ["38899 02aa00000001", "38899 02aa00000002"]


def test_nodes_datagrams_and_name_queries_are_guarded(lan, node):
    program = node("""
        import dgram from "node:dgram";
        import dns from "node:dns/promises";
        console.log(await dns.resolve4("vendor.example").catch((error) => error.code));
        const socket = dgram.createSocket("udp4");
        socket.send("x", 9, "192.0.2.1", (error) => (console.log(error.code), socket.close()));
    """)
    assert (program.wait(), program.output) == (0, ["ENOTFOUND", "ENETUNREACH"])
    with pytest.raises(TrafficError, match=r"(?s)look-up of vendor\.example.*datagram to 192\.0\.2\.1:9"):
        lan.check()


def test_zeroconf_discovers_a_device_that_comes_later(lan, clock, python):
    program = python("""
        import threading, zeroconf
        def seen(name, state_change, **_):
            print(state_change.name, name)
        zeroconf.ServiceBrowser(zeroconf.Zeroconf(), "_wled._tcp.local.", [seen])
        threading.Event().wait()
    """)
    clock.advance(600)
    assert program.output == []
    lan.add("wled")
    assert program.wait_for("Added") == "Added wled._wled._tcp.local."


def test_node_finds_an_interface_that_is_not_internal(lan, node):
    needs.isolation()
    code = """
        import { networkInterfaces } from "node:os";
        const outer = Object.values(networkInterfaces()).flat().filter((each) => !each.internal);
        console.log(`on ${outer.map((each) => each.address)}.`);
    """
    program = node(code)
    assert (program.wait(), program.output) == (0, ["on 127.0.0.1."])
