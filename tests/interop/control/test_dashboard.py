import socket
import subprocess
from urllib.parse import urlsplit

import pytest
import requests
from selenium.webdriver import Keys

from support import needs
from support.control import server


def test_traffic_of_all_protocols_appears_in_order(page, served):
    assert page.find("#empty-try", "curl").text == f"curl {served.url}/status"
    page.find("#devices", served.url.removeprefix("http://"))
    requests.get(f"{served.url}/status")
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.sendto(b"ping", ("127.0.0.1", served.ready["devices"][0]["ports"]["udp"]))
    page.find("#entries li:nth-child(2)", "ping → pong")
    page.find("#entries li:nth-child(1)", "GET /status → 200").click()
    assert '  "ratio": 1.0,\n  "id": 9007199254740993' in page.find("#detail pre").text
    loaded = page.driver.execute_script(
        "return performance.getEntriesByType('resource').map((each) => each.name)"
    )
    assert {urlsplit(url).netloc for url in loaded} == {urlsplit(served.ready["control"]).netloc}


def test_markup_is_shown_as_text(page, served, api):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    api.patch("/devices/plug/state", json={"status": {markup: markup}})
    requests.post(f"{served.url}/echo", data=markup, headers={"X-Note": markup})
    requests.post(f"{served.url}/ech", json={markup: markup})
    page.find("#entries li", f"POST /echo {markup}").click()
    assert page.find("#detail", "/echo").text.count(markup) == 3
    page.find("#entries li.problem").click()
    page.find("#detail .miss", markup)
    page.find("#state-colours", markup)
    assert page.all("body script, #traffic img, #panel img") == []
    assert page.driver.execute_script("return window.ran") is None


def test_a_near_miss_is_a_diff(page, served):
    requests.get(f"{served.url}/status")
    requests.get(f"{served.url}/stotus")
    page.find("#entries li.problem").click()
    assert page.find(".diff").text.split() == ["path", "expected", "/status", "got", "/stotus"]
    assert [mark.text for mark in page.all(".diff mark")] == ["a", "o"]
    page.find(".miss", "device.yaml:6")
    page.find("#only-problems", "1").click()
    assert "/stotus" in page.rows(1)[0]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"on": false', '"on": true', '{"on":true,"power":99,"ratio":1.0,"id":9007199254740993}'),
        ('"on": false,', " ", '{"power":99,"ratio":1.0,"id":9007199254740993}'),
    ],
)
def test_an_edit_of_the_state_changes_nothing_else(page, served, api, old, new, expected):
    page.edit_state(old, new)
    api.patch("/devices/plug/state", json={"status": {"power": 99}})
    page.find("#apply").click()
    page.find("#state-status", "live")
    assert requests.get(f"{served.url}/status").text == expected


def test_a_broken_edit_is_kept_and_not_sent(page, served):
    page.edit_state("false", "fals")
    page.find("#apply").click()
    page.find("#state-error", "JSON")
    assert '"on": fals,' in page.find("#state").get_property("value")
    assert requests.get(f"{served.url}/status").json()["on"] is False
    page.find("#revert").click()
    page.find("#state-colours", '"on": false')


@pytest.mark.parametrize("switch", ["[data-fault=reset]", "#online"])
def test_a_switch_breaks_the_device_and_mends_it_by_keyboard(page, served, switch):
    before = page.find(switch).get_attribute("aria-checked")
    page.tab_to(switch)
    page.press(Keys.SPACE)
    page.find(f"{switch}:not([aria-checked={before}])")
    with pytest.raises(requests.ConnectionError):
        requests.get(f"{served.url}/status")
    page.press(Keys.SPACE)
    page.find(f"{switch}[aria-checked={before}]")
    assert requests.get(f"{served.url}/status").ok


def test_a_fault_can_be_for_one_request(page, served):
    page.find("#fault-when").send_keys("GET /status")
    page.find("#fault-times").send_keys("2")
    page.find("[data-fault=empty]").click()
    page.find("[data-fault=empty]", "0/2")
    assert requests.post(f"{served.url}/echo").ok
    with pytest.raises(requests.ConnectionError):
        requests.get(f"{served.url}/status")
    page.find("[data-fault=empty]", "1/2")
    page.find("#entries .tag", "empty")


def test_the_lists_work_by_keyboard(page, served, api):
    other = api.post("/devices", json={"source": "plug", "name": "second"}).json()["url"]
    for url in (f"{served.url}/status?one", f"{served.url}/status?two", f"{other}/status?three"):
        requests.get(url)
    page.find("#entries", "?three")
    page.find("#devices", "second")
    page.tab_to("#entries")
    page.press(Keys.UP, Keys.UP)
    page.find("#detail", "?two")
    page.press(Keys.ESCAPE, "/", "?one")
    assert not page.all("#detail")[0].is_displayed()
    assert "?one" in page.rows(1)[0]
    page.press(*[Keys.BACKSPACE] * 4)
    page.tab_to("#devices")
    page.press(Keys.END)
    page.find("#name", "second")
    page.tab_to("#only-device")
    page.press(Keys.ENTER)
    assert "?three" in page.rows(1)[0]


def test_pause_holds_the_list_and_clear_empties_it(page, served):
    page.find("#pause").click()
    requests.get(f"{served.url}/statu")
    resume = page.find("#resume", "1 new")
    assert page.all("#entries li") == []
    resume.click()
    page.find("#entries li")
    page.find("#problem-count", "1")
    page.find("#clear").click()
    page.find("#empty", "Waiting for traffic")
    page.until(lambda: page.find("#only-problems").text == "Problems")
    assert len(served.api.get("/problems").json()["entries"]) == 1


def test_under_load_the_list_is_bounded_and_the_page_answers(page, served):
    requests.get(f"{served.url}/statu")
    with subprocess.Popen([needs.tool("wrk"), "-t1", "-c4", "-d300s", f"{served.url}/status"]) as load:
        try:
            page.find("#earlier", "Show earlier entries")
            first = page.until(lambda: page.find("#entries li").get_attribute("id"))
            page.edit_state('"power": 5', '"power": 6')
            page.find("#apply").click()
            page.find("#entries li", '"power":6')
            page.until(lambda: not page.all(f"#{first}"))
            assert len(page.all("#entries li")) == 500
            page.find("#only-problems").click()
            page.find("#entries li:only-child", "GET /statu ")
        finally:
            load.terminate()


def test_the_page_asks_for_the_token_and_comes_back_after_a_restart(tab, driver, plug_folder):
    page = tab
    with server(plug_folder, "--token", "first") as served:
        driver.get(served.ready["control"])
        page.find("#token").send_keys("first", Keys.ENTER)
        page.find("#devices", "plug")
    page.find("#link", "No server")
    port = urlsplit(served.ready["control"]).port
    with server(plug_folder, "--token", "second", "--control-port", port) as served:
        page.find("#login", "refused")
        driver.get(f"{served.ready['control']}/#token=second")
        requests.get(f"{served.url}/status")
        page.find("#entries", "GET /status")
        assert "second" not in driver.current_url
