"""Each client here has its default settings, unless the test is about something else."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs
from support.cli import COMMAND, fakelan

pytestmark = pytest.mark.linux_only("namespaces")

TV = """
    ssdp: {udn: "uuid:{{ device.name }}", location: /description.xml, types: ["urn:example:device:Tv:1"]}
    http:
      - {when: GET /name, reply: {text: "{{ device.name }}"}}
    mdns: {type: _tv._tcp}
"""
CONTROL = """
        import json, os, urllib.request
        def control(method, path, body=None):
            url = os.environ["FAKELAN_CONTROL_URL"] + "/api" + path
            urllib.request.urlopen(urllib.request.Request(url, json.dumps(body or {}).encode(), method=method)).close()
"""
FIRST, SECOND, THIRD = "192.168.77.10", "192.168.77.11", "192.168.77.12"


@pytest.fixture
def tv(folder):
    return folder(TV, name="tv")


def test_devices_have_their_real_ports_and_names(private, tv):
    code = """
        import os, urllib.request
        for name in ("TV", "TV_2", "ELGATO"):
            print(os.environ[f"FAKELAN_{name}_URL"])
        for host in (os.environ["FAKELAN_TV_HOST"], "tv-2.local"):
            print(urllib.request.urlopen(f"http://{host}/name").read().decode())
    """
    hosts = Path("/etc/hosts").read_bytes()
    assert private(tv, tv, "elgato", code=code) == [
        f"http://{FIRST}:80",
        f"http://{SECOND}:80",
        f"http://{THIRD}:9123",
        "tv",
        "tv-2",
    ]
    assert Path("/etc/hosts").read_bytes() == hosts


def test_tls_is_on_443_with_a_certificate_for_the_name(private, folder):
    lamp = folder("http: {tls: true, rules: [{when: GET /, reply: {text: safe}}]}")
    code = """
        import os, ssl, urllib.request
        context = ssl.create_default_context(cafile=os.environ["FAKELAN_LAMP_CA_FILE"])
        print(urllib.request.urlopen("https://lamp.local/", context=context).read().decode())
    """
    assert private(lamp, code=code) == ["safe"]


def test_zeroconf_sees_devices_come_and_go(private, tv):
    code = """
        import queue
        from zeroconf import ServiceBrowser, Zeroconf
        events = queue.Queue()
        with Zeroconf() as zeroconf:
            handler = lambda name, state_change, **_: events.put((state_change.name, name))
            ServiceBrowser(zeroconf, "_tv._tcp.local.", [handler])
            def show():
                change, name = events.get(timeout=20)
                if change == "Updated":
                    return show()
                info = change == "Added" and zeroconf.get_service_info("_tv._tcp.local.", name)
                print(change, name, *([*info.parsed_addresses(), info.port] if info else []))
            show()
            control("POST", "/devices", {"source": "tv"})
            show()
            print(urllib.request.urlopen("http://tv-2.local/name").read().decode())
            control("POST", "/devices/tv/offline")
            show()
    """
    assert private(tv, code=CONTROL + code) == [
        f"Added tv._tv._tcp.local. {FIRST} 80",
        f"Added tv-2._tv._tcp.local. {SECOND} 80",
        "tv-2",
        "Removed tv._tv._tcp.local.",
    ]


ASK = """
        import socket
        from zeroconf import DNSIncoming, DNSOutgoing, DNSPointer, DNSQuestion
        GROUP, KIND = ("224.0.0.251", 5353), "_tv._tcp.local."
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.settimeout(20)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
        def join():  # bound to the group, so it hears no unicast
            sock.bind(GROUP)
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP[0]) + bytes(4))
        def ask(*known):
            query = DNSOutgoing(0, multicast=False, id_=7)
            query.add_question(DNSQuestion(KIND, 12, 1))
            for name in known:
                query.add_answer_at_time(DNSPointer(KIND, 12, 1, 120, f"{name}.{KIND}"), 0)
            sock.sendto(query.packets()[0], GROUP)
        def show():
            data, sender = sock.recvfrom(9000)
            packet = DNSIncoming(data)
            records = packet.answers()
            repeated = [(packet.id, question.name) for question in packet.questions]
            print(*sender, repeated, {r.ttl for r in records}, sum(r.unique for r in records))
"""


def test_a_member_of_the_group_is_answered_on_it_by_each_device(private, tv):
    code = ASK + "        join(); ask(); show(); show()"
    assert private(tv, "--count", 2, code=code) == [f"{host} 5353 [] {{120}} 3" for host in (FIRST, SECOND)]


def test_a_one_shot_query_is_answered_by_unicast(private, tv):
    code = ASK + "        sock.sendto(b'junk', GROUP); ask(); show(); show()"
    assert private(tv, "--count", 2, code=code) == [
        f"{host} 5353 [(7, '_tv._tcp.local.')] {{10}} 0" for host in (FIRST, SECOND)
    ]


def test_known_answers_are_not_repeated(private, tv):
    (line,) = private(tv, "--count", 2, code=ASK + "        join(); ask('tv'); show()")
    assert line.startswith(SECOND)


def test_an_ssdp_search_finds_the_devices_that_are_online(private, tv):
    code = """
        import asyncio, socket
        from async_upnp_client.search import async_search
        async def main():
            answers = asyncio.Queue()
            search = asyncio.create_task(async_search(answers.put, 60, "urn:example:device:Tv:1"))
            for _ in range(2):  # devices answer in order, so one from the first would be among these
                headers = await answers.get()
                print(headers["usn"], headers["location"], headers["_host"], headers["_port"])
            search.cancel()
        control("POST", "/devices/tv/offline")
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"not for devices", ("239.255.255.250", 1900))
        asyncio.run(main())
    """
    assert private(tv, "--count", 3, code=CONTROL + code) == [
        f"uuid:tv-2::urn:example:device:Tv:1 http://{SECOND}:80/description.xml {SECOND} 1900",
        f"uuid:tv-3::urn:example:device:Tv:1 http://{THIRD}:80/description.xml {THIRD} 1900",
    ]


def test_pywizlight_discovers_by_broadcast_from_the_bulbs_own_port(private):
    code = """
        import asyncio
        from pywizlight import discovery
        async def main():
            for address in ("255.255.255.255", "192.168.77.255"):
                for seconds in (0.25, 1, 4, 16):  # it listens for a fixed time, which a busy machine may overrun
                    if len(bulbs := await discovery.find_wizlights(seconds, address)) >= 2:
                        break
                print(*sorted(bulb.ip_address for bulb in bulbs))
        asyncio.run(main())
    """
    assert private("wiz", "--count", 2, code=code) == [f"{FIRST} {SECOND}"] * 2


def test_a_device_can_broadcast_and_does_not_hear_itself(private, folder):
    beacon = folder("{ports: {udp: 6666}, udp: []}")
    code = """
        import socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.settimeout(20)
        sock.bind(("", 6666))
        control("POST", "/devices/lamp/push", {"to": "udp://255.255.255.255:6666", "text": "here"})
        print(*sock.recvfrom(100))
    """
    assert private(beacon, code=CONTROL + code) == [f"b'here' ('{FIRST}', 6666)"]


def test_any_group_is_heard_in_both_directions_by_its_members_alone(private, folder):
    rules = "rules: [{push: {to: 'udp://224.0.0.50:4002', text: '{{ device.name }} {{ request.text }}'}}]"
    lamp = folder(f"{{ports: {{udp: 4001}}, udp: {{groups: [224.0.0.50], {rules}}}}}")
    other = folder(f"{{ports: {{udp: 4001}}, udp: {{groups: [224.0.0.51], {rules}}}}}", name="other")
    code = """
        import socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.settimeout(20)
        sock.bind(("", 4002))
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("224.0.0.50") + bytes(4))
        sock.sendto(b"nobody", ("224.0.0.52", 4001))
        for text, group in [(b"first", "224.0.0.50"), (b"second", "224.0.0.51"), (b"third", "224.0.0.50")]:
            sock.sendto(text, (group, 4001))
            data, sender = sock.recvfrom(100)
            print(data.decode(), sender[0])
    """
    assert private(lamp, other, code=code) == [
        f"lamp first {FIRST}",
        f"other second {SECOND}",
        f"lamp third {FIRST}",
    ]


def test_an_ssdp_listener_hears_a_device_go_and_come(private, tv):
    code = """
        import asyncio
        from async_upnp_client.advertisement import SsdpAdvertisementListener
        async def main():
            gone, back = asyncio.Queue(), asyncio.Queue()
            listener = SsdpAdvertisementListener(on_alive=back.put_nowait, on_byebye=gone.put_nowait)
            await listener.async_start()
            control("POST", "/devices/tv/offline")
            print((await asyncio.wait_for(gone.get(), 20))["_udn"])
            control("POST", "/devices/tv/online")
            print((await asyncio.wait_for(back.get(), 20))["location"])
        asyncio.run(main())
    """
    assert private(tv, code=CONTROL + code) == ["uuid:tv", f"http://{FIRST}:80/description.xml"]


SERVICE = "{hostnames: [api.vendor.example], http: {tls: true, rules: [{when: GET /, reply: {text: safe}}]}}"


def test_an_unmodified_client_reaches_a_service_under_its_real_name(private, folder):
    code = """
        import requests, urllib.request
        print(urllib.request.urlopen("https://api.vendor.example/").read().decode())
        print(requests.get("https://api.vendor.example/").text)
    """
    assert private(folder(SERVICE), code=code) == ["safe", "safe"]


def test_two_devices_with_one_name_are_refused(folder):
    needs.isolation()
    done = fakelan("run", folder(SERVICE), "--count", 2, "-q", "--private-network", "--", "echo", "ran")
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert "two devices have the name api.vendor.example" in done.stderr


def test_a_client_can_learn_its_own_address_the_usual_way(private, tv):
    code = """
        import socket
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.connect(("192.0.2.1", 80))  # sends nothing
        print(sock.getsockname()[0])
    """
    assert private(tv, code=code) == ["192.168.77.2"]


def test_there_is_no_way_out(hosts, tv):
    """A neighbour listens. It hears the same client without the private network, and nothing from within."""
    here, neighbour = hosts("192.0.2.2", "192.0.2.1")
    subprocess.run([*here, "ip", "route", "add", "default", "dev", "lan0"], check=True)
    listen = """if True:
        import socket
        tcp, udp = socket.create_server(("", 7000)), socket.socket(type=socket.SOCK_DGRAM)
        udp.bind(("", 7000))
        udp.setsockopt(0, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("239.1.1.1") + socket.inet_aton("192.0.2.1"))
        udp.settimeout(30)
        print(flush=True)
        print(*(udp.recv(100).decode() for _ in range(3)))"""
    send = """if True:
        import errno, socket, sys
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        print(errno.errorcode.get(socket.socket().connect_ex(("192.0.2.1", 7000)), "connected"))
        for address in ("192.0.2.1", "239.1.1.1", "255.255.255.255"):
            udp.sendto(sys.argv[1].encode(), (address, 7000))"""

    def client(*options):
        command = [
            *here,
            *COMMAND,
            "run",
            tv,
            *options,
            "--",
            sys.executable,
            "-c",
            send,
            f"options:{len(options)}",
        ]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout

    with subprocess.Popen(
        [*neighbour, sys.executable, "-c", listen], stdout=subprocess.PIPE, text=True
    ) as other:
        other.stdout.readline()
        assert client("--private-network") == "ENETUNREACH\n"
        assert client() == "connected\n"
        assert other.stdout.read().split() == ["options:0"] * 3


def test_names_are_looked_up_in_no_service_of_the_machine(private, tv):
    code = """
        for path in ("/etc/nsswitch.conf", "/etc/resolv.conf"):
            print(*(line.strip() for line in open(path) if line.startswith(("hosts", "nameserver"))))
    """
    assert private(tv, code=code) == ["hosts: files", "nameserver 127.0.0.1"]


def test_it_needs_no_other_program(tv):
    needs.isolation()
    code = "import json, socket; print(json.dumps([name for _, name in socket.if_nameindex()]))"
    done = fakelan("run", tv, "--private-network", "--", sys.executable, "-c", code, env={"PATH": str(tv)})
    assert json.loads(done.stdout) == ["lo", "eth0"]


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (["--port", 8000], "--port can't go with --private-network"),
        (["--host", "127.0.0.1"], "--host can't go with --private-network"),
        (["--count", 246], "a private network has addresses for 245 devices"),
    ],
)
def test_what_it_cannot_do_is_refused(tv, options, text):
    needs.isolation()
    done = fakelan("run", tv, "-q", "--private-network", *options, "--", "echo", "ran")
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert text in done.stderr


def test_the_command_is_not_run_where_namespaces_are_forbidden(tv):
    needs.isolation()
    # The limit is that of the user namespace made here, and ends with it.
    forbid = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'
    command = [needs.tool("unshare"), "--map-root-user", "sh", "-c", forbid, "sh", *COMMAND]
    done = subprocess.run(
        [*command, "run", tv, "--private-network", "--", "echo", "ran"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: can't make a private network: ")
