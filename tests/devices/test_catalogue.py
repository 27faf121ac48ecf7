"""What holds for every bundled device."""

import json
from pathlib import Path

import pytest
import requests

import fakelan
from fakelan._format import sources
from support import needs

# Where each device keeps its name and its MAC address, or the id that stands in for it.
IDENTITIES = {
    "wled": ("json.info.name", "json.info.mac"),
    "elgato": ("info.displayName", "info.macAddress", "info.serialNumber"),
    "wiz": ("system.result.mac",),
    "shelly": ("info.name", "info.mac", "info.id", "config.sys.device.name", "status.sys.mac"),
    "fronius": ("logger.Body.LoggerInfo.UniqueID", "inverter_info.Body.Data.1.UniqueID"),
    "kasa": ("modules.system.get_sysinfo.alias", "modules.system.get_sysinfo.mac"),
    "upnp": ("description",),
    "hue": ("resources",),
}
DUMPS = ["wled", "elgato", "wiz", "shelly", "fronius", "upnp", "hue"]


def read(state, path):
    for step in path.split("."):
        state = state[step]
    return json.dumps(state)


@pytest.mark.parametrize("name", [*IDENTITIES, "cloud"])
def test_a_device_describes_itself(name):
    spec = sources.load(sources.BUNDLED / name)[""].spec
    assert all([spec.description, spec.origin.written, spec.ports])
    assert spec.http is None or spec.http.files is False


@pytest.mark.parametrize(("name", "dump"), [*((n, False) for n in IDENTITIES), *((n, True) for n in DUMPS)])
def test_copies_have_their_own_identities(lan, name, dump):
    fixtures = needs.outside_data("recordings") / name if dump else None
    copies = [lan.add(name, fixtures=fixtures) for _ in range(3)]
    for path in IDENTITIES[name]:
        assert len({read(copy.state, path) for copy in copies}) == 3


@pytest.mark.parametrize("name", DUMPS)
def test_each_file_of_a_dump_replaces_one_of_the_devices(name):
    files = {path.name for path in Path(needs.outside_data("recordings"), name).iterdir()}
    assert files <= {path.name for path in (sources.BUNDLED / name).iterdir()}


@pytest.mark.parametrize(
    ("name", "service", "key", "first"),
    [
        ("wled", "_wled._tcp", "mac", "02fa00000001"),
        ("elgato", "_elg._tcp", "id", "02:FA:00:00:00:02"),
        ("shelly", "_shelly._tcp", "gen", "2"),
        ("hue", "_hue._tcp", "bridgeid", "02fa00fffe000005"),
    ],
)
def test_mdns_finds_each_copy(lan, name, service, key, first):
    copies = [lan.add(name), lan.add(name)]
    address, port = lan.mdns
    found = {each.port: each for each in fakelan.discover(service, address=address, port=port)}
    assert found.keys() == {copy.port for copy in copies}
    assert found[copies[0].port].txt[key] == first


def test_hue_config_spells_the_bridges_identity(lan):
    bridge = lan.add("hue")
    config = requests.get(f"{bridge.url}/api/config", verify=bridge.tls.ca_file).json()
    assert config["mac"] == "02:fa:00:00:00:05"
    assert (config["apiversion"], config["swversion"]) == ("1.70.0", "1970084010")


@pytest.mark.parametrize("name", ["wled", "elgato", "shelly", "fronius", "upnp"])
@pytest.mark.parametrize("path", ["/nothing", "/device.yaml", "/rpc/Cover.GetStatus?id=0"])
def test_an_unknown_path_is_404_and_unmatched(lan, name, path):
    device = lan.add(name)
    lan.expect_unmatched()
    assert requests.get(device.url + path).status_code == 404
    assert len(device.journal.unmatched) == 1


def test_copies_of_hue_and_upnp_show_their_identities(lan):
    speakers, bridges = [lan.add("upnp"), lan.add("upnp")], [lan.add("hue"), lan.add("hue")]
    description = requests.get(f"{speakers[1].url}/device.xml").text
    assert "<friendlyName>Kitchen speaker 2<" in description
    assert "-02face000002</UDN>" in description
    config = requests.get(f"{bridges[1].url}/api/config", verify=bridges[1].tls.ca_file).json()
    assert (config["name"], config["mac"]) == ("Hue Bridge 2", "02:fa:ce:00:00:04")
