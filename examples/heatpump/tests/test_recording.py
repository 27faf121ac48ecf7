import os
import shutil
import subprocess
import sys
import threading

import pytest
from client import Client, PumpError
from firmware import PASSWORD, SERIAL, SESSION, Firmware

import fakelan


@pytest.fixture
def real():
    with Firmware() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def visit(port, first_sequence=1):
    """Uses every command, and returns the serial number that the pump gave."""
    with Client("127.0.0.1", port, first_sequence) as client:
        client.login(SERIAL, PASSWORD)
        model, serial = client.identify()
        assert model == "Aero 7"
        assert client.heating_hours() == [6, 7, 17, 18, 19]
        assert (client.read("outside"), client.read("target")) == (-4.5, 21)
        client.set_target(23.5)
        assert client.read("target") == 23.5
    return serial


def check_recording(lan, folder):
    saved = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    assert b"Aero 7" in saved
    for secret in SERIAL.encode(), PASSWORD.encode(), SESSION:
        assert secret not in saved
        assert secret.hex().encode() not in saved.lower()

    # The client logs in with the real serial number and password, and counts from another number.
    stand_in = visit(lan.add(folder).port, first_sequence=500)
    assert stand_in != SERIAL
    with Client("127.0.0.1", lan.add(folder).port) as client:
        client.login(stand_in, "any password")
        with pytest.raises(PumpError, match="unknown"):
            client.read("flow")
    with pytest.raises(fakelan.TrafficError, match="flow"):  # that was never recorded
        lan.check()


def test_it_is_recorded_redacted_and_replayed(lan, real, tmp_path):
    with fakelan.Lan(record_mode="once") as recorder:
        proxy = recorder.add(tmp_path / "pump", record=f"heatpump://127.0.0.1:{real.port}")
        assert visit(proxy.port) == SERIAL

    check_recording(lan, tmp_path / "pump")


@pytest.mark.skipif(
    not (shutil.which("dumpcap") and os.environ.get("FAKELAN_ISOLATED")),
    reason="needs dumpcap, and a network namespace in which it may capture",
)
def test_it_is_imported_from_a_packet_capture(lan, real, tmp_path):
    capture = tmp_path / "pump.pcapng"
    # The SYN and its answer, and the seven requests and their replies.
    packets = f"tcp port {real.port} and tcp[tcpflags] & (tcp-syn|tcp-push) != 0"
    command = ["dumpcap", "-q", "-i", "lo", "-f", packets, "-c", "16", "-a", "duration:30", "-w", capture]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as dumpcap:
        assert any(line.startswith("File:") for line in dumpcap.stderr)  # now it listens
        visit(real.port)
        dumpcap.communicate()
    assert PASSWORD.encode() in capture.read_bytes()

    arguments = [capture, "-o", tmp_path / "pump", "--protocol", f"heatpump={real.port}"]
    subprocess.run([sys.executable, "-m", "fakelan", "import", *arguments], check=True)

    check_recording(lan, tmp_path / "pump")
