"""A client of the heat pump: the code under test. It knows nothing of fakelan."""

import binascii
import itertools
import socket
import struct

SENSORS = {"outside": 1, "flow": 2, "target": 3}
REFUSALS = {1: "denied", 2: "unknown", 3: "busy"}


class PumpError(Exception):
    pass


def counted(data):
    return bytes([len(data)]) + data


class Client:
    def __init__(self, host, port=8899, first_sequence=1):
        self.socket = socket.create_connection((host, port), timeout=10)
        self.stream = self.socket.makefile("rb")
        self.sequences = itertools.count(first_sequence)
        self.session = counted(b"")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stream.close()
        self.socket.close()

    def login(self, serial, password):
        self.session = self._call(1, counted(serial.encode()) + counted(password.encode()))

    def identify(self):
        """The model and the serial number."""
        data = self._call(2, self.session)
        return data[1 : 1 + data[0]].decode(), data[2 + data[0] :].decode()

    def read(self, sensor):
        return struct.unpack(">h", self._call(3, self.session + bytes([SENSORS[sensor]])))[0] / 10

    def set_target(self, celsius):
        self._call(4, self.session + struct.pack(">Bh", SENSORS["target"], round(celsius * 10)))

    def heating_hours(self):
        bits = int.from_bytes(self._call(5, self.session)[1:], "little")
        return [hour for hour in range(24) if bits >> hour & 1]

    def _call(self, command, arguments):
        head = struct.pack(">HB", next(self.sequences), command)
        content = head + arguments
        crc = binascii.crc_hqx(content, 0)
        self.socket.sendall(struct.pack(f">H{len(content)}sH", len(content) + 2, content, crc))

        frame = self._receive(int.from_bytes(self._receive(2)))
        if binascii.crc_hqx(frame, 0) != 0:
            raise PumpError("wrong checksum")
        if frame[:3] != head:
            raise PumpError("the answer to another request")
        if frame[3]:
            raise PumpError(REFUSALS[frame[3]])
        return frame[4:-2]

    def _receive(self, size):
        data = self.stream.read(size)
        if len(data) < size:
            raise PumpError("cut short")
        return data
