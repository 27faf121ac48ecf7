"""The dashboard overwrites nothing, hides no problem, and shows what the server holds."""

import socket
from urllib.parse import urlsplit

import pytest
import requests
from selenium.webdriver import ActionChains

from support.browser import Page
from support.control import server
from support.wire import read_all


def burst(served, *paths):
    """Sends the requests in one go."""
    address = urlsplit(served.url)
    heads = [f"GET {path} HTTP/1.1\r\n" for path in paths]
    with socket.create_connection((address.hostname, address.port), 20) as sock:
        sock.sendall(("\r\n".join(heads) + "Connection: close\r\n\r\n").encode())
        read_all(sock)


def test_an_edit_of_one_item_of_a_list_keeps_the_change_of_another(page, served, api):
    lights = [{"id": "1", "name": "Desk", "on": False}, {"id": "2", "name": "Hall", "on": False}]
    api.put("/devices/plug/state", json={"status": {"lights": lights}})
    page.edit_state("Desk", "Study")
    lights[0]["on"] = lights[1]["on"] = True
    api.put("/devices/plug/state", json={"status": {"lights": lights}})
    page.find("#apply").click()
    page.find("#state-status", "live")
    assert requests.get(f"{served.url}/status").json()["lights"] == [lights[0] | {"name": "Study"}, lights[1]]

    page.edit_state("Hall", "Porch")
    api.put("/devices/plug/state", json={"status": {"lights": lights[:1]}})
    page.find("#apply").click()
    page.find("#state-error", "the device has removed status.lights.1")
    assert requests.get(f"{served.url}/status").json()["lights"] == lights[:1]


def test_a_broken_edit_under_watch_is_shown_until_it_is_mended(tab, folder):
    with server(folder("state: {a: 1}"), "--watch") as watched:
        tab.open(watched)
        folder("stat: {a: 2}")
        tab.find("#notices", "device.yaml:1: stat: unknown key")
        tab.reload()
        tab.find("#notices", "Kept the last good version")
        folder("state: {a: 3}")
        tab.find("#state-colours", '"a": 3')
        tab.until(lambda: tab.texts("#notices") == [""])


def test_a_burst_is_shown_whole(page, served):
    paths = [f"/{'status' if number < 15 else 'wrong'}?{number}" for number in range(21)]
    burst(served, *paths)
    assert all(f"GET {path} " in row for path, row in zip(paths, page.rows(21), strict=True))
    assert len(page.all("#entries li.problem")) == 6
    page.find("#problem-count", "6")
    burst(served, *["/status"] * 30)
    page.rows(51)


def test_a_filter_searches_what_the_page_no_longer_holds(page, served):
    burst(served, "/status?needle", *["/status"] * 600)
    page.find("#earlier", "(101)")
    assert not any("needle" in row for row in page.rows(500))
    page.type("#filter", "needle")
    assert "GET /status?needle" in page.rows(1)[0]
    page.type("#filter", "")
    page.find("#earlier", "(101)").click()
    assert "needle" in page.rows(601)[0]


def test_a_filter_keeps_the_paused_rows(page, served, api):
    burst(served, "/status?one", "/status?two")
    page.rows(2)
    page.find("#pause").click()
    api.delete("/devices/plug/journal")
    burst(served, "/status?one-more")
    page.find("#resume", "1 new")
    page.type("#filter", "?one")
    assert "?one " in page.rows(1)[0]
    page.type("#filter", "")
    assert "?two" in page.rows(2)[1]
    page.find("#resume", "1 new").click()
    assert "?one-more" in page.rows(1)[0]


def test_a_fault_shows_its_settings_after_a_reload(page):
    page.type("#fault-when", "GET /status")
    page.type("#fault-seconds", "3")
    page.find("[data-fault=delay]").click()
    page.find("#active-faults", "delay")
    page.reload()
    assert "seconds 3" in page.find("#active-faults li", "delay GET /status").text
    assert [page.find(f"#fault-{name}").get_property("value") for name in ("when", "seconds")] == [
        "GET /status",
        "3",
    ]
    page.find("[data-release]").click()
    page.find("[data-fault=delay][aria-checked=false]")


def test_after_a_restart_the_page_is_right_again(tab, plug_folder):
    def dot():
        return tab.until(lambda: tab.find("#devices .dot").value_of_css_property("color"))

    with server(plug_folder) as first:
        tab.open(first)
        burst(first, "/wrong?old")
        tab.find("#problem-count", "1")
        tab.find("#clear").click()
        tab.find("#cleared", "1 cleared problem still counts")
        tab.edit_state("false", "true")
        green = dot()
    # At once, while the page may still think that the server is there.
    tab.driver.execute_script("for (const id of ['apply', 'online']) document.getElementById(id).click()")
    tab.find("#away", "The server does not answer")
    tab.find("#state-error", "The server does not answer")
    assert dot() != green
    with server(plug_folder, "--control-port", urlsplit(first.ready["control"]).port) as second:
        burst(second, "/wrong?new")
        tab.find("#problem-count", "1")
        tab.find("#entries li:only-child", "/wrong?new")
        tab.find("#link", "Live")
        assert (dot(), tab.texts("#toast, #state-error")) == (green, ["", ""])
        assert not any(each.is_displayed() for each in tab.all("#away, #cleared"))


def test_problems_from_before_a_reset_stay_out_of_the_list_and_within_reach(page, served):
    burst(served, "/wrong")
    page.find("#problem-count", "1")
    page.find("[data-action=reset]").click()
    page.rows(0)
    page.reload()
    page.find("#cleared", "1 cleared problem still counts")
    assert (page.texts("#entries li"), page.texts("#problem-count")) == ([], [""])
    page.find("#show-cleared").click()
    assert "/wrong" in page.rows(1)[0]


def test_the_controls_work_in_a_seventh_tab(page, served, driver):
    first = driver.current_window_handle
    try:
        for _ in range(6):
            driver.switch_to.new_window("tab")
            Page(driver).open(served)
        page.find("#online").click()
        page.find("#devices", "offline")
    finally:
        for handle in set(driver.window_handles) - {first}:
            driver.switch_to.window(handle)
            driver.close()
        driver.switch_to.window(first)


def test_long_names_and_the_rule_are_shown_whole(page, api):
    names = [f"the lamp on the {side} of the sofa in the living room" for side in ("left", "right")]
    for name in names:
        requests.get(api.post("/devices", json={"source": "plug", "name": name}).json()["url"] + "/status")
    page.find("#devices", names[1])
    page.find("#entries li", names[1]).click()
    assert page.find("#detail .rule").text.endswith("plug/device.yaml:6")
    script = """return [...document.querySelectorAll("#devices b, #entries .device, #detail .rule")]
        .map((each) => each.scrollWidth <= each.clientWidth && each.offsetHeight <= each.parentNode.offsetHeight)"""
    assert page.driver.execute_script(script) == [True] * 6


def test_a_double_click_does_a_thing_once(page, api):
    for selector in ("[data-fault=hang]", "#add-device"):
        ActionChains(page.driver).double_click(page.find(selector)).perform()
        page.until(lambda: not page.all("[aria-busy=true]"))
    assert [fault["kind"] for fault in api.get("/devices/plug/faults").json()] == ["hang"]
    assert len(api.get("/devices").json()) == 2


def test_a_token_in_the_address_may_be_malformed(tab, plug_folder):
    with server(plug_folder, "--token", "a%x") as guarded:
        tab.driver.get(f"{guarded.ready['control']}/#token=%E2%82%AC%0A")
        tab.find("#login", "refused")
        tab.driver.get("about:blank")
        tab.open(guarded, "/#token=a%x")
        tab.find("#devices", "plug")


METER = """
    from fakelan.protocol import FaultKind, FrameCodec, Message, Protocol

    class MeterCodec(FrameCodec):
        def read(self, buffer):
            return (Message(register=buffer[0], tag=bytes(buffer[1:2])), 2) if len(buffer) >= 2 else None

        def write(self, message, request):
            return bytes([message.reading])

    class Meter(Protocol):
        name = "meter"
        codec = MeterCodec
        when_keys = {"register": int}
        reply_keys = {"reading": int}
        faults = {"stuck": FaultKind(lambda victim: [bytes([int(victim.options["level"])])], {"level": 0})}
"""


@pytest.fixture
def meter(folder):
    with server(folder("meter: [{reply: {reading: 5}}]", {"device.py": METER})) as running:
        yield running


def test_a_protocol_of_ones_own_has_its_fields_and_its_faults(tab, meter):
    tab.open(meter)
    tab.type("#fault-when", '{"register": 2}')
    tab.type("#fault-level", "9")
    tab.find("#fault-protocol").send_keys("meter")
    assert tab.texts("#faults button") == ["stuck"]
    tab.find("[data-fault=stuck]").click()
    tab.find("#active-faults", "level 9")
    with socket.create_connection(("127.0.0.1", meter.ready["devices"][0]["ports"]["meter"]), 20) as sock:
        for asked, answer in [(b"\1\xff", b"\5"), (b"\2\xff", b"\x09")]:
            sock.send(asked)
            assert sock.recv(1) == answer
    tab.find("#entries li", "stuck").click()
    assert tab.texts("#detail .fields > *") == ["register", "2", "tag", "ff", "reading", "5"]
