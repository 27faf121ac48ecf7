"""Reading the folder that a recording adds to."""

from fakelan._recording.device_file import parse_folder


def test_a_device_json_with_a_format_version_is_the_definition():
    assert parse_folder({"device.json": b'{"format": 1}', "a": b"x"}) == ({"format": 1}, {"a": b"x"})


def test_a_body_named_device_json_stays_a_body():
    folder = {"device.json": b'{"format": "jpeg"}'}
    assert parse_folder(folder) == ({}, folder)
