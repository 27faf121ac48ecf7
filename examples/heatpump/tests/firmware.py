"""What stands in for the real heat pump, to record from. It shares no code with the protocol or the client."""

import binascii
import socketserver

SERIAL = "HP7K4402918"
PASSWORD = "tulip-Orbit-58"
SESSION = bytes.fromhex("9fe3c481d75ab60e")


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        while frame := self.rfile.read(int.from_bytes(self.rfile.read(2))):
            if binascii.crc_hqx(frame, 0) != 0:
                return
            content = frame[:3] + self.answer(frame[2], frame[3:-2])
            content += binascii.crc_hqx(content, 0).to_bytes(2)
            self.wfile.write(len(content).to_bytes(2) + content)

    def answer(self, command, data):
        tenths = self.server.tenths
        if command == 1 and data == f"\x0b{SERIAL}\x0e{PASSWORD}".encode():
            return b"\x00\x08" + SESSION
        if data[:9] != b"\x08" + SESSION:
            return b"\x01"
        match command, *data[9:]:
            case [2]:
                return f"\x00\x06Aero 7\x0b{SERIAL}".encode()
            case [3, sensor] if sensor in tenths:
                return b"\x00" + tenths[sensor]
            case [4, 3, high, low]:
                tenths[3] = bytes([high, low])
                return b"\x00"
            case [5]:
                return b"\x00\x03\xc0\x00\x0e"
        return b"\x02"


class Firmware(socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Connection)
        self.port = self.server_address[1]
        self.tenths = {1: b"\xff\xd3", 2: b"\x01\x5e", 3: b"\x00\xd2"}  # -4.5, 35 and 21 degrees
