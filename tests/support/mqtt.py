"""MQTT clients for tests: paho's, driven one step at a time, and a socket for bytes that no client would send."""

import select
import socket
import uuid

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

VERSIONS = {"3.1": paho.MQTTv31, "3.1.1": paho.MQTTv311, "5": paho.MQTTv5}


def properties(packet, **values):
    found = Properties(getattr(PacketTypes, packet))
    for name, value in values.items():
        setattr(found, name, value)
    return found


class Client:
    """A paho client with no thread. Each method returns once the broker has answered."""

    def __init__(
        self, address, version="5", name="", *, clean=True, will=None, login=None, tls=None, **given
    ):
        self.is_5 = version == "5"
        self.paho = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if self.is_5 else clean,
            protocol=VERSIONS[version],
            transport=given.pop("transport", "tcp"),
            manual_ack=given.pop("manual_ack", False),
            reconnect_on_failure=False,
        )
        self.messages, self.answers, self.connack, self.ending = [], {}, None, None
        client.on_message = lambda _, data, message: self.messages.append(message)
        client.on_connect = lambda _, data, *connack: setattr(self, "connack", connack)
        client.on_disconnect = lambda _, data, flags, code, given: setattr(
            self, "ending", self.ending or code
        )
        client.on_publish = client.on_subscribe = client.on_unsubscribe = self._answered
        if will:
            client.will_set(**will)
        if login:
            client.username_pw_set(*login)
        if tls:
            client.tls_set_context(tls)
        client.connect(*address, **given, **({"clean_start": clean} if self.is_5 else {}))
        if isinstance(sock := client.socket(), socket.socket):  # or each round trip waits for a delayed ACK
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.until(lambda: self.connack or self.ending is not None)

    def _answered(self, client, data, number, codes, given):
        self.answers[number] = codes

    def until(self, is_done):
        while not is_done():
            sock = self.paho.socket()
            assert sock, f"the connection has ended: {self.ending}"
            is_buffered = getattr(sock, "pending", lambda: 0)()
            assert is_buffered or select.select([sock], [], [], 10)[0], "the broker is silent"
            self.paho.loop_read()
            if self.paho.socket() and self.paho.want_write():
                self.paho.loop_write()

    def _answer(self, number):
        self.until(lambda: number in self.answers)
        return self.answers.pop(number)

    def subscribe(self, *arguments, **given):
        return self._answer(self.paho.subscribe(*arguments, **given)[1])

    def unsubscribe(self, name):
        return self._answer(self.paho.unsubscribe(name)[1])

    def publish(self, topic, payload="", qos=1, **given):
        return self._answer(self.paho.publish(topic, payload, qos, **given).mid)

    def take(self):
        """All that the broker has for it. Three round trips are enough for QoS 2."""
        for _ in range(3):
            self.unsubscribe(uuid.uuid4().hex)
        taken, self.messages = self.messages, []
        return taken

    def heard(self):
        return [(each.topic, each.payload.decode()) for each in self.take()]

    def wait_for(self, topic):
        self.until(lambda: any(each.topic == topic for each in self.messages))
        while (message := self.messages.pop(0)).topic != topic:
            pass
        return message

    def wait_for_end(self):
        self.until(lambda: self.ending is not None)
        return self.ending

    def leave(self, **given):
        """Say goodbye, and wait until the broker has hung up."""
        with self._twin() as twin:
            self.paho.disconnect(**given)
            self._hear_out(twin)

    def vanish(self):
        """Hang up with no goodbye, and wait until the broker has too."""
        with self._twin() as twin:
            twin.shutdown(socket.SHUT_WR)
            self._hear_out(twin)
        self.close()

    def _twin(self):
        return self.paho.socket().dup()

    @staticmethod
    def _hear_out(sock):
        sock.settimeout(10)
        while sock.recv(65536):
            pass

    def close(self):
        if sock := self.paho.socket():
            sock.close()


def packet(first, *parts):
    """A short packet. A str among its parts is written with its length."""
    data = b"".join(
        len(each).to_bytes(2) + each.encode() if isinstance(each, str) else each for each in parts
    )
    return bytes([first, len(data)]) + data


def hello(version=4, name="raw", keep_alive=0):
    return packet(0x10, "MQTT", bytes([version, 2, 0, keep_alive]), b"\0" * (version == 5), name)
