"""A recorded reply that echoes its request's id is built again, and keeps the device's spacing."""

import json

import pytest
import requests

from support.captures import entry, har, run


@pytest.mark.parametrize("options", [[], ["--literal"]])
@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {}, {"indent": 4}])
def test_an_echo_is_spaced_as_it_was_recorded(lan, tmp_path, style, options):
    def answer(number):
        return json.dumps({"jsonrpc": "2.0", "id": number, "result": [1, 2]}, **style)

    call = {"jsonrpc": "2.0", "id": 1, "method": "version"}
    capture = har(tmp_path, entry("/rpc", answer(1), method="POST", sent=call))
    assert run("import", capture, "-o", tmp_path / "out", *options).exit_code == 0
    assert requests.post(f"{lan.add(tmp_path / 'out').url}/rpc", json=call | {"id": 7}).text == answer(7)
