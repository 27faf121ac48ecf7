"""Record a short session with a real program. Another session then gets the same from both."""

import itertools
import re
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
import requests

import fakelan
from support import stateful_programs as programs
from support.recorder import recording


class Transmission:
    start = staticmethod(programs.transmission)

    def __init__(self, url):
        self.url, self.headers, self.tags = f"{url}/transmission/rpc", {}, itertools.count(700)

    def call(self, method, **arguments):
        arguments = {name.replace("_", "-"): value for name, value in arguments.items()}
        request = {"method": method, "arguments": arguments, "tag": next(self.tags)}
        reply = requests.post(self.url, json=request, headers=self.headers)
        if reply.status_code == 409:
            self.headers = {name: reply.headers[name] for name in ["X-Transmission-Session-Id"]}
            reply = requests.post(self.url, json=request, headers=self.headers)
        assert (reply.json()["result"], reply.json()["tag"]) == ("success", request["tag"])
        return reply.json()["arguments"]

    def settings(self):
        found = self.call("session-get")
        return [found[name] for name in ("speed-limit-down", "alt-speed-enabled", "peer-limit-global")]

    def torrents(self, **which):
        return self.call("torrent-get", fields=["id", "downloadLimit", "labels"], **which)["torrents"]

    def add(self, digit):
        added = self.call("torrent-add", filename=f"magnet:?xt=urn:btih:{digit * 40}", paused=True)
        return added["torrent-added"]["id"]

    def lesson(self):
        yield self.settings()
        self.call("session-set", speed_limit_down=250)
        yield self.settings()
        self.call("session-set", alt_speed_enabled=True, peer_limit_global=77)
        yield self.settings(), self.torrents()
        one = self.add("a")
        yield self.torrents()
        self.call("torrent-set", ids=[one], downloadLimit=64, labels=["linux"])
        yield self.torrents(ids=[one]), self.add("b"), self.torrents()
        self.call("torrent-remove", ids=[one])
        yield self.torrents()

    def exam(self):
        self.tags = itertools.count(5)
        self.call("session-set", peer_limit_global=31)
        yield self.settings(), self.settings()
        self.call("session-set", speed_limit_down=40, alt_speed_enabled=True)
        yield self.settings()
        self.call("session-set", alt_speed_enabled=False)
        one, two = self.add("a"), self.add("b")
        self.call("torrent-set", ids=[two], downloadLimit=9)
        self.call("torrent-set", ids=[one], labels=["x", "y"], downloadLimit=1)
        yield self.settings(), self.torrents(), self.torrents(ids=[two])
        self.call("torrent-remove", ids=[two])
        yield self.torrents()


class Aria2:
    start = staticmethod(programs.aria2)

    def __init__(self, url):
        self.url, self.ids = f"{url}/jsonrpc", itertools.count()

    def call(self, method, *params):
        request = {
            "jsonrpc": "2.0",
            "id": f"q{next(self.ids)}",
            "method": f"aria2.{method}",
            "params": params,
        }
        reply = requests.post(self.url, json=request).json()
        assert reply["id"] == request["id"]
        return reply["result"]

    def options(self):
        found = self.call("getGlobalOption")
        return [
            found[name] for name in ("max-concurrent-downloads", "max-overall-download-limit", "user-agent")
        ]

    def lesson(self):
        yield self.call("getVersion")["version"], self.options()
        self.call("changeGlobalOption", {"max-concurrent-downloads": "3"})
        yield self.options(), self.call("getGlobalStat")
        self.call("changeGlobalOption", {"max-overall-download-limit": "20480", "user-agent": "lesson/1"})
        yield self.options()

    def exam(self):
        self.call("changeGlobalOption", {"user-agent": "exam <2>"})
        yield self.options(), self.options()
        self.call(
            "changeGlobalOption", {"max-overall-download-limit": "512", "max-concurrent-downloads": "9"}
        )
        yield self.options(), self.call("getVersion")["version"]


class Renderer:
    start = staticmethod(programs.gmediarender)

    def __init__(self, url):
        self.url = url

    def call(self, action, **arguments):
        is_transport = re.search("Transport|Media", action)
        name, path = (
            ("AVTransport", "rendertransport1") if is_transport else ("RenderingControl", "rendercontrol1")
        )
        service = f"urn:schemas-upnp-org:service:{name}:1"
        arguments = {"InstanceID": 0, **({} if is_transport else {"Channel": "Master"}), **arguments}
        inner = "".join(f"<{key}>{escape(str(value))}</{key}>" for key, value in arguments.items())
        body = (
            '<?xml version="1.0"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"'
            ' s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/">'
            f'<s:Body><u:{action} xmlns:u="{service}">{inner}</u:{action}></s:Body></s:Envelope>'
        )
        headers = {"SOAPAction": f'"{service}#{action}"', "Content-Type": 'text/xml; charset="utf-8"'}
        reply = requests.post(f"{self.url}/upnp/control/{path}", body, headers=headers)
        reply.raise_for_status()
        return {each.tag: each.text for each in ElementTree.fromstring(reply.content)[0][0]}

    def reads(self):
        return self.call("GetVolume"), self.call("GetMute"), self.call("GetMediaInfo")["CurrentURI"]

    def lesson(self):
        yield self.reads()
        self.call("SetMute", DesiredMute=1)
        yield self.reads()
        self.call("SetVolume", DesiredVolume=35)  # which also unmutes
        yield self.reads()
        self.call("SetAVTransportURI", CurrentURI="http://music.invalid/one.mp3", CurrentURIMetaData="")
        yield self.reads()

    def exam(self):
        self.call("SetAVTransportURI", CurrentURI="http://music.invalid/two?a=1&b=2", CurrentURIMetaData="")
        for volume, mute in ((80, 1), (5, 0)):
            self.call("SetMute", DesiredMute=mute)
            self.call("SetVolume", DesiredVolume=volume)
            yield self.reads()
            self.call("SetMute", DesiredMute=1 - mute)
            yield self.reads(), self.reads()


class JsonServer:
    start = staticmethod(programs.json_server)

    def __init__(self, url):
        self.url = url

    def call(self, line, **body):
        method, path = line.split()
        reply = requests.request(method, self.url + path, json=body or None)
        return reply.status_code, reply.text, reply.headers.get("Location", "").removeprefix(self.url)

    def lesson(self):
        yield self.call("GET /posts"), self.call("GET /posts/1"), self.call("GET /profile")
        yield (
            self.call("POST /posts", title="Third", views=3),
            self.call("PATCH /posts/1", title="New", views=11),
        )
        yield self.call("PATCH /profile", name="Grace"), self.call("GET /profile"), self.call("GET /posts")
        yield self.call("PATCH /posts/2", views=25), self.call("DELETE /posts/2"), self.call("GET /posts/2")

    def exam(self):
        yield (
            self.call("PATCH /posts/2", title="Changed"),
            self.call("GET /posts/2"),
            self.call("DELETE /posts/1"),
        )
        yield self.call("POST /posts", title="A", views=0), self.call("POST /posts", title="B", views=7)
        yield self.call("PATCH /posts/4", views=8), self.call("GET /posts/4"), self.call("GET /posts/1")
        yield self.call("PATCH /profile", name="Edith"), self.call("GET /profile"), self.call("GET /posts")


class Syncthing:
    start = staticmethod(programs.syncthing)

    def __init__(self, url):
        self.url = f"{url}/rest/config/"

    def call(self, line, **body):
        method, path = line.split()
        reply = requests.request(
            method, self.url + path, json=body or None, headers={"X-API-Key": "k3y-of-the-test"}
        )
        return reply.json() if reply.ok and reply.text else reply.status_code

    def options(self):
        found = self.call("GET options")
        return [found[name] for name in ("maxSendKbps", "startBrowser", "reconnectionIntervalS")]

    def folders(self):
        return [(each["id"], each["label"], each["rescanIntervalS"]) for each in self.call("GET folders")]

    def add(self, name, label):
        return self.call("POST folders", id=name, label=label, path=f"~/{name}", paused=True)

    def lesson(self):
        yield self.options(), self.folders()
        self.call("PATCH options", maxSendKbps=500)
        self.call("PATCH options", startBrowser=False, reconnectionIntervalS=90)
        yield self.options(), self.add("docs", "Documents"), self.folders()
        self.call("PATCH folders/docs", label="Papers", rescanIntervalS=120)
        yield self.call("GET folders/docs")["label"], self.call("DELETE folders/docs"), self.folders()

    def exam(self):
        self.call("PATCH options", reconnectionIntervalS=15, maxSendKbps=3)
        yield self.options()
        self.call("PATCH options", startBrowser=False)
        yield self.options()
        yield self.add("music", "Songs"), self.add("photos", "Pictures"), self.folders()
        self.call("PATCH folders/photos", rescanIntervalS=7)
        yield self.call("GET folders/photos")["rescanIntervalS"]
        yield self.call("DELETE folders/music"), self.folders()


class Qbittorrent:
    start = staticmethod(programs.qbittorrent)

    def __init__(self, url):
        self.url = f"{url}/api/v2/"

    def get(self, path):
        return requests.get(self.url + path).json()

    def post(self, path, **form):
        return requests.post(self.url + path, form).status_code

    def preferences(self):
        found = self.get("app/preferences")
        return [found[name] for name in ("max_connec", "queueing_enabled", "dl_limit")]

    def lesson(self):
        yield self.preferences(), self.get("transfer/downloadLimit"), self.get("transfer/speedLimitsMode")
        self.post("app/setPreferences", json='{"max_connec": 321, "queueing_enabled": true}')
        self.post("transfer/setDownloadLimit", limit=20480)
        yield self.preferences(), self.get("transfer/downloadLimit")
        self.post("transfer/toggleSpeedLimitsMode")
        yield self.get("transfer/speedLimitsMode"), self.get("torrents/categories")
        self.post("torrents/createCategory", category="films", savePath="/srv/films")
        yield self.get("torrents/categories")
        self.post("torrents/removeCategories", categories="films")
        yield self.get("torrents/categories")

    def exam(self):
        self.post("transfer/setDownloadLimit", limit=4096)
        yield self.get("transfer/downloadLimit")
        yield self.preferences()
        self.post("app/setPreferences", json='{"max_connec": 17}')
        yield self.preferences()
        self.post("app/setPreferences", json='{"queueing_enabled": true, "max_connec": 44}')
        yield self.preferences()
        for _ in range(2):
            self.post("transfer/toggleSpeedLimitsMode")
            yield self.get("transfer/speedLimitsMode")
        self.post("torrents/createCategory", category="books", savePath="/srv/books")
        self.post("torrents/createCategory", category="maps", savePath="/srv/maps")
        yield self.get("torrents/categories")
        self.post("torrents/removeCategories", categories="books")
        yield self.get("torrents/categories")


@pytest.mark.parametrize("client", [Transmission, Aria2, Renderer, JsonServer, Syncthing, Qbittorrent])
def test_a_new_session_gets_the_same_from_the_program_and_from_its_recording(tmp_path, client):
    def start(name):
        (tmp_path / name).mkdir()
        return client.start(tmp_path / name)

    with start("first") as url, recording(url, tmp_path / "copy") as proxy:
        recorded = list(client(proxy.url).lesson())
    with start("second") as url:
        real = list(client(url).exam())
    with fakelan.Lan() as lan:
        assert list(client(lan.add(tmp_path / "copy").url).lesson()) == recorded
        assert list(client(lan.add(tmp_path / "copy").url).exam()) == real
