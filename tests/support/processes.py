"""Waiting for a process that is not our child, on Linux."""

import ctypes

_PIDFD_OPEN = 434  # some builds of Python lack os.pidfd_open


def end_of(pid):
    """A descriptor that becomes readable when the process ends."""
    descriptor = ctypes.CDLL(None).syscall(_PIDFD_OPEN, int(pid), 0)
    assert descriptor >= 0
    return descriptor
