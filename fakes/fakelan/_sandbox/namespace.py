"""A private network, made without root: two namespaces joined by one cable, and nothing else.

The command runs at one end and the devices at the other, as on a real LAN. So a client finds an interface
that is not loopback, and can bind a port that a device also has. Linux only.
"""

import errno
import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from ipaddress import IPv4Network
from pathlib import Path

from .._errors import UsageError
from .._system import has_namespaces
from . import linux
from .netlink import LOOPBACK, Netlink

SUBNET = IPv4Network("192.168.77.0/24")
GATEWAY, CLIENT, BROADCAST = str(SUBNET[1]), str(SUBNET[2]), str(SUBNET[-1])
DEVICE_ADDRESSES = [str(SUBNET[number]) for number in range(10, 255)]

# With equal indexes, the kernel may take a second to notice that the cable is in.
_NEAR, _FAR = 2, 3
_DATAGRAM_TABLE = 100
_CARRIER_SECONDS = 10
_HELP = (
    "It needs user namespaces and the veth driver. Ubuntu restricts the former"
    " (kernel.apparmor_restrict_unprivileged_userns), and so does Docker's default seccomp profile."
)


class Namespace:
    """A private network, with the command at its near end and the devices at its far end.

    Making one moves the process to the near end for good. The process must have only one thread.
    """

    def __init__(self) -> None:
        if not has_namespaces():
            raise UsageError("a private network needs Linux")
        self._closing = ExitStack()
        self._replaced: dict[str, int] = {}
        try:
            _unshare()
            self._wire()
            self._keep_lookups_here()
        except OSError as error:
            self.close()
            raise UsageError(f"can't make a private network: {error.strerror}. {_HELP}") from None

    def _wire(self) -> None:
        self._far_namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        self._closing.callback(os.close, self._far_namespace)
        self._far = far = Netlink()
        self._closing.callback(far.close)
        linux.unshare(linux.NEW_NETWORK)
        near = Netlink()
        self._closing.callback(near.close)
        near.add_cable("eth0", _NEAR, _FAR, self._far_namespace)
        ends = [(near, _NEAR, CLIENT), (far, _FAR, GATEWAY)]
        for end, index, _ in ends:
            end.without_ipv6(index)
            end.bring_up(LOOPBACK)
            end.bring_up(index)
        deadline = time.monotonic() + _CARRIER_SECONDS
        while not all(end.is_running(index) for end, index, _ in ends):
            if time.monotonic() > deadline:
                raise OSError(errno.ENETDOWN, "its interface did not come up")
            time.sleep(0.001)
        for end, index, address in ends:
            end.add_address(index, address, SUBNET.prefixlen, BROADCAST)
            end.add_route(index, "224.0.0.0", 4)
            end.add_route(index, "255.255.255.255", 32)
        # Clients learn their own address by connecting a UDP socket to a public one, which needs a route.
        # It ends at the gateway. TCP gets none, so that it fails at once.
        with suppress(OSError):  # a kernel without routing rules
            near.add_route(_NEAR, "0.0.0.0", 0, GATEWAY, _DATAGRAM_TABLE)
            near.add_datagram_rule(_DATAGRAM_TABLE)

    def _keep_lookups_here(self) -> None:
        """Look names up only in /etc/hosts. Avahi and systemd-resolved would ask the real network."""
        linux.keep_mounts_here()
        self._hosts = _read("/etc/hosts") + b"\n"
        self._replace_file("/etc/hosts", self._hosts)
        self._replace_file("/etc/resolv.conf", b"nameserver 127.0.0.1\n")
        lines = _read("/etc/nsswitch.conf").splitlines()
        others = [line for line in lines if not line.lstrip().startswith(b"hosts")]
        self._replace_file("/etc/nsswitch.conf", b"\n".join([*others, b"hosts: files\n"]))

    def _replace_file(self, path: str, content: bytes) -> None:
        """Show this process and its children other content at `path`. The real file is never written."""
        if os.path.exists(path):
            descriptor, name = tempfile.mkstemp(prefix="fakelan-")
            self._closing.callback(os.close, descriptor)
            try:
                os.write(descriptor, content)
                os.fchmod(descriptor, 0o644)
                linux.bind_mount(name, path)
            finally:
                os.unlink(name)
            self._replaced[path] = descriptor

    def enter_far_end(self) -> None:
        """Move the calling thread to the devices' end."""
        linux.enter_network(self._far_namespace)

    def add_address(self, address: str) -> None:
        with suppress(FileExistsError):
            self._far.add_address(_FAR, address, SUBNET.prefixlen, BROADCAST)

    def name_hosts(self, hosts: Iterable[tuple[str, str]]) -> None:
        """Let the command look up these addresses by these names, and no earlier ones."""
        if (descriptor := self._replaced.get("/etc/hosts")) is not None:
            # First, since the machine's own file may have the real device under the same name.
            content = "".join(f"{address} {name}\n" for address, name in hosts).encode() + self._hosts
            os.pwrite(descriptor, content, 0)
            os.ftruncate(descriptor, len(content))

    def close(self) -> None:
        self._closing.close()


def _unshare() -> None:
    """Move to new namespaces. The user stays who they are, so only this process has privileges inside."""
    user, group = os.geteuid(), os.getegid()
    try:
        linux.unshare(linux.NEW_NETWORK | linux.NEW_MOUNTS)
    except PermissionError:
        linux.unshare(linux.NEW_USERS | linux.NEW_NETWORK | linux.NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _read(path: str) -> bytes:
    return Path(path).read_bytes() if os.path.exists(path) else b""
