import copy
import json
import pickle

import msgspec
import pytest
import requests

import fakelan

DEVICE = {
    "state": {"s": {"power": 0, "list": [{"a": 1}, {"a": 2}]}},
    "http": [{"reply": {"json": "{{ state.s }}"}}],
}


def swap(s):
    items = s["list"]
    items[0], items[1] = items[1], items[0]


def remove_while_looping(s):
    for item in list(s["list"]):
        s["list"].remove(item)


def restore(s):
    old, inner = s["list"], s["list"][0]
    s["list"] = []
    inner["a"] = 9
    assert s["list"] == []
    s["list"] = old


def edit_after_a_move(s):
    item = s["list"][1]
    s["list"].insert(0, 0)
    item["a"] = 9


@pytest.mark.parametrize(
    "edit",
    [
        swap,
        remove_while_looping,
        restore,
        edit_after_a_move,
        lambda s: s.update(power=3, new=[1]),
        lambda s: s.pop("power"),
        lambda s: s.popitem(),
        lambda s: s.setdefault("new", {}).update(a=1),
        lambda s: s.get("list").append({"a": 3}),
        lambda s: s["list"].insert(0, 5),
        lambda s: s["list"].remove({"a": 1}),
        lambda s: s["list"][-1].clear(),
        lambda s: s["list"].sort(key=lambda item: -item["a"]),
        lambda s: s["list"].reverse(),
        lambda s: [item.update(b=1) for item in s["list"]],
        lambda s: [item.update(b=1) for item in s["list"][1:]],
        lambda s: next(value for value in s.values() if isinstance(value, list)).pop(),
        lambda s: s.__setitem__("copy", s["list"]),
        lambda s: s["list"].__iadd__([1]) and None,
    ],
)
def test_the_state_behaves_like_the_plain_data(lan, edit):
    device, other = lan.add(DEVICE), lan.add(DEVICE)
    expected = copy.deepcopy(DEVICE["state"]["s"])
    assert edit(device.state["s"]) == edit(expected)
    assert requests.get(device.url).json() == json.loads(json.dumps(device.state))["s"] == expected
    assert other.state == DEVICE["state"]


def test_a_view_follows_the_device_and_a_copy_does_not(lan):
    device = lan.add(DEVICE)
    view, before, mine = device.state["s"], copy.deepcopy(device.state["s"]), [1]
    device.state["s"]["power"] = mine
    mine.append(2)
    assert (view["power"], dict(view)["power"], before["power"], type(before)) == ([1], [1], 0, dict)


def test_refusals_lose_nothing(lan):
    device = lan.add(DEVICE)
    with pytest.raises(fakelan.UsageError, match="is not JSON data"):
        device.state["s"].update(power=1, other=object())
    with pytest.raises(KeyError):
        device.state["nope"]
    with pytest.raises(fakelan.UsageError, match="has s, and no 't'"):
        lan.add(DEVICE, state={"t": 1})
    assert device.state == DEVICE["state"]


def test_the_journal_shares_nothing_with_the_state(lan):
    device = lan.add({"state": {"s": {}}, "http": [{"set": {"s": "{{ request.json }}"}}]})
    requests.post(device.url, json={"a": 1})
    device.journal[0].request.json.clear()
    assert device.state == {"s": {"a": 1}}
    device.state = {"t": 2}
    assert device.state == {"t": 2}


@pytest.mark.parametrize("dump", [json.dumps, msgspec.json.encode, lambda view: json.dumps({**view})])
def test_a_view_that_is_kept_serializes_as_the_state_is_now(lan, dump):
    device = lan.add({"state": {"kvs": {}}, "http": [{"merge": {"kvs": "{{ request.json }}"}}]})
    whole, view = device.state, device.state["kvs"]
    keys, values = view.keys(), view.values()
    view["a"] = 1
    assert json.loads(dump(view)) == {"a": 1}
    requests.post(device.url, json={"a": 2, "b": [3]})
    assert json.loads(dump(whole)) == {"kvs": json.loads(dump(view))} == {"kvs": {"a": 2, "b": [3]}}
    assert ([*keys], [*values], [*reversed(view)]) == (["a", "b"], [2, [3]], ["b", "a"])
    device.reboot()
    assert json.loads(dump(view)) == {}


def test_a_view_keeps_to_its_item_when_the_device_removes_another(lan):
    lights = [{"id": 1}, {"id": 2}, {"id": 3}]
    device = lan.add({"state": {"lights": lights}, "http": [{"delete": "lights[id=1]"}]})
    first, second, third = device.state["lights"]
    requests.delete(device.url)
    second["on"] = True
    assert (third, device.state["lights"]) == ({"id": 3}, [{"id": 2, "on": True}, {"id": 3}])
    with pytest.raises(fakelan.UsageError, match=r"no longer has lights\.0"):
        first["on"] = True
    with pytest.raises(TypeError):
        msgspec.json.encode(first)


@pytest.mark.parametrize(
    "take",
    [
        lambda items: [0] + items,  # noqa: RUF005
        lambda items: items * 2,
        lambda items: pickle.loads(pickle.dumps(items)),
        lambda items: [({} | {"a": items} | items[0])],
        copy.copy,
    ],
)
def test_no_operator_hands_out_what_devices_share(lan, take):
    first, second = lan.add("wled"), lan.add("wled")
    before = second.state["json"]["state"]["seg"].copy()
    take(first.state["json"]["state"]["seg"])[-1]["col"].clear()
    assert first.state["json"]["state"]["seg"] == second.state["json"]["state"]["seg"] == before


def test_a_number_finds_the_key_that_spells_it(lan, folder):
    registers = lan.add(folder("state: {registers: {40000: 1, 40001: 2}}")).state["registers"]
    assert registers[40000] == registers["40000"] == registers.get(40000) == 1
    registers[40002] = registers.pop(40001)
    assert (40002 in registers, registers) == (True, {"40000": 1, "40002": 2})


def test_a_view_follows_a_value_that_a_handler_replaces(lan):
    lamp = lan.add({"state": {"lights": [{"on": False}]}, "http": []})
    light = lamp.state["lights"][0]

    def swap(request):
        old = request.device.state["lights"]
        request.device.state["lights"] = [{"on": True}]
        return fakelan.Reply(json=old)

    lamp.on("GET /").call(swap)
    assert requests.get(lamp.url).json() == [{"on": False}]
    assert light == {"on": True}
    light["on"] = "again"
    assert lamp.state == {"lights": [{"on": "again"}]}
