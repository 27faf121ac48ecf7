import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from xml.etree import ElementTree

import pytest
import requests
from async_upnp_client.aiohttp import AiohttpNotifyServer, AiohttpRequester
from async_upnp_client.client_factory import UpnpFactory
from async_upnp_client.exceptions import UpnpActionResponseError
from async_upnp_client.profiles.dlna import DmrDevice, TransportState
from async_upnp_client.search import SsdpSearchListener

from support import needs

RENDERER = "urn:schemas-upnp-org:device:MediaRenderer:1"


async def search(device):
    """The first answer, however long it takes: async_search listens for a fixed time."""
    answers = asyncio.Queue()
    listener = SsdpSearchListener(
        callback=answers.put_nowait,
        search_target=RENDERER,
        source=("127.0.0.1", 0),
        target=(device.host, device.ports["ssdp"]),
    )
    await listener.async_start()
    try:
        listener.async_search()
        return await asyncio.wait_for(answers.get(), 20)
    finally:
        listener.async_stop()


@asynccontextmanager
async def subscribed(location):
    """The client, and a function that waits until its events have made a condition true."""
    requester, news = AiohttpRequester(), asyncio.Event()
    server = AiohttpNotifyServer(requester, source=("127.0.0.1", 0))
    await server.async_start_server()
    client = DmrDevice(await UpnpFactory(requester).async_create_device(location), server.event_handler)
    client.on_event = lambda *_: news.set()

    async def until(condition):
        while not condition():
            news.clear()
            await news.wait()

    try:
        await client.async_subscribe_services()
        yield client, lambda condition: asyncio.wait_for(until(condition), 20)
    finally:
        await client.async_unsubscribe_services()
        await server.async_stop_server()


@pytest.mark.parametrize(
    ("dump", "name", "volume"), [(None, "Kitchen speaker", 0.25), ("upnp", "Dummy TV", 0.03)]
)
async def test_client_searches_commands_and_listens(serve, dump, name, volume):
    needs.isolation()
    answer = await search(serve("upnp", dump))
    async with subscribed(answer["location"]) as (client, until):
        assert (client.name, answer["usn"]) == (name, f"{client.udn}::{RENDERER}")
        await until(
            lambda: client.volume_level == volume and client.transport_state and client.sink_protocol_info
        )
        await client.async_set_volume_level(0.5)
        await client.async_mute_volume(True)
        await until(lambda: client.volume_level == 0.5 and client.is_volume_muted)

        url, title = "http://127.0.0.1:1/a.mp3?x=1&y=2", 'Tom & "Jerry" <3'
        metadata = await client.construct_play_media_metadata(
            url, title, override_mime_type="audio/mpeg", override_dlna_features="*"
        )
        await client.async_set_transport_uri(url, title, metadata)
        await until(lambda: client.can_play and client.media_title)
        assert (client.current_track_uri, client.media_title) == (url, title)
        await client.async_play()
        await until(lambda: client.transport_state is TransportState.PLAYING)
        await client.async_seek_rel_time(timedelta(seconds=42))
        await client.async_update()
        assert (client.media_position, client.media_duration) == (42, 180)
        await client.async_subscribe_services()  # a renewal
        await client.async_pause()
        await until(lambda: client.transport_state is TransportState.PAUSED_PLAYBACK)
        await client.async_stop()
        await until(lambda: client.transport_state is TransportState.STOPPED)


async def test_client_polls_without_events(lan):
    speaker = lan.add("upnp", state={"RenderingControl": {"Volume": 70}})
    client = DmrDevice(
        await UpnpFactory(AiohttpRequester()).async_create_device(f"{speaker.url}/device.xml"), None
    )
    await client.async_update()
    assert (client.volume_level, client.transport_state) == (0.7, TransportState.NO_MEDIA_PRESENT)
    with pytest.raises(UpnpActionResponseError) as error:
        await (
            client.device.service_id("urn:upnp-org:serviceId:AVTransport")
            .action("Pause")
            .async_call(InstanceID=0)
        )
    assert error.value.error_code == 701


async def test_client_subscribes_again_after_a_reboot(lan):
    speaker = lan.add("upnp")
    async with subscribed(f"{speaker.url}/device.xml") as (client, until):
        await until(lambda: client.volume_level)
        speaker.reboot()
        await client.async_subscribe_services()
        speaker.state["RenderingControl"]["Volume"] = 9
        await until(lambda: client.volume_level == 0.09)
    assert speaker.state["subscriptions"] == {}


def act(speaker, service, action, **arguments):
    """The action's error code, or None."""
    kind = f"urn:schemas-upnp-org:service:{service}:1"
    inner = "".join(f"<{name}>{value}</{name}>" for name, value in arguments.items())
    body = f'<Envelope><Body><u:{action} xmlns:u="{kind}">{inner}</u:{action}></Body></Envelope>'
    headers = {"SOAPAction": f'"{kind}#{action}"'}
    response = requests.post(f"{speaker.url}/upnp/control/{service}1", body, headers=headers)
    code = ElementTree.fromstring(response.content).findtext(".//{*}errorCode")
    assert response.status_code == (500 if code else 200)
    return code and int(code)


@pytest.mark.parametrize(
    ("service", "action", "arguments", "code"),
    [
        ("RenderingControl", "SetVolume", {"Channel": "Master", "DesiredVolume": 101}, 601),
        ("RenderingControl", "SetVolume", {"Channel": "Master", "DesiredVolume": 0.5}, 402),
        ("RenderingControl", "SetMute", {"Channel": "LF", "DesiredMute": 1}, 600),
        ("RenderingControl", "SelectPreset", {"PresetName": "Loud"}, 701),
        ("RenderingControl", "ListPresets", {"InstanceID": 1}, 702),
        ("AVTransport", "Stop", {"InstanceID": 1}, 718),
        ("AVTransport", "Pause", {}, 701),
        ("AVTransport", "Play", {"Speed": 2}, 717),
        ("AVTransport", "Seek", {"Unit": "TRACK_NR", "Target": 1}, 710),
        ("AVTransport", "Seek", {"Unit": "REL_TIME", "Target": 42}, 711),
        ("AVTransport", "SetPlayMode", {"NewPlayMode": "INTRO"}, 712),
        ("AVTransport", "Explode", {}, 401),
    ],
)
def test_a_refused_action_is_a_soap_fault_and_changes_nothing(lan, service, action, arguments, code):
    speaker = lan.add("upnp", state={"AVTransport": {"TransportState": "STOPPED"}})
    lan.expect_unmatched()
    before = speaker.state.copy()
    assert act(speaker, service, action, **{"InstanceID": 0, **arguments}) == code
    assert (speaker.state, len(speaker.journal.unmatched)) == (before, code == 401)


async def test_each_action_is_refused_without_each_of_its_arguments(lan):
    speaker, tried = lan.add("upnp"), 0
    device = await UpnpFactory(AiohttpRequester()).async_create_device(f"{speaker.url}/device.xml")
    for service in device.all_services:
        for action in service.actions.values():
            variables = {each.name: each.related_state_variable for each in action.in_arguments()}
            good = {name: min(each.allowed_values, default=0) for name, each in variables.items()}
            for missing in good:
                rest = {name: value for name, value in good.items() if name != missing}
                assert act(speaker, service.service_type.split(":")[3], action.name, **rest) == 402
                tried += 1
    assert tried > 30


async def test_the_factory_preset_restores_the_sound(lan):
    speaker = lan.add("upnp", state={"RenderingControl": {"Volume": 70, "Mute": 1}})
    async with subscribed(f"{speaker.url}/device.xml") as (client, until):
        await until(lambda: client.preset_names == ["FactoryDefaults"])
        await client.async_select_preset("FactoryDefaults")
        await until(lambda: client.volume_level == 0.25 and not client.is_volume_muted)


def test_a_subscription_ends_unless_it_is_renewed(lan, clock):
    speaker, listener = lan.add("upnp"), lan.add({"http": [{"when": {"method": "NOTIFY"}}]})

    def subscribe(**headers):
        return requests.request("SUBSCRIBE", f"{speaker.url}/upnp/event/RenderingControl1", headers=headers)

    sid = subscribe(NT="upnp:event", CALLBACK=f"<{listener.url}/>").headers["SID"]
    for seconds, status, events in [(1799, 200, 2), (1799, 200, 3), (1800, 412, 3)]:
        clock.advance(seconds)
        speaker.state["RenderingControl"]["Volume"] += 1
        clock.advance(0)
        assert (subscribe(SID=sid).status_code, len(listener.journal)) == (status, events)
