"""A script that runs a command, and kills all that the command started once it ends, or this script's input does.

That input is a pipe from the test's process, so it also ends when that process is killed. On standard error the
script writes two lines of JSON: the command's `pid` or the `error` that kept it from starting, and its exit `code`.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _tell(**fields: object) -> None:
    with suppress(OSError):
        os.write(2, json.dumps(fields).encode() + b"\n")


if sys.platform == "win32":
    import ctypes
    import shutil

    def _start(command: list[str]) -> "subprocess.Popen[bytes]":
        """In a job object, whose processes Windows kills when this one ends."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (
            ctypes.c_uint32 * (36 if ctypes.sizeof(job) == 8 else 28)
        )()  # ..._EXTENDED_LIMIT_INFORMATION
        limits[4] = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
        program = shutil.which(command[0]) or command[0]  # finds npm.cmd
        return subprocess.Popen([program, *command[1:]], stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)

    def _kill(child: "subprocess.Popen[bytes]") -> None:
        child.kill()

    def _kill_the_rest(child: "subprocess.Popen[bytes]") -> None:
        pass
else:

    def _start(command: list[str]) -> "subprocess.Popen[bytes]":
        """In a process group of its own. On Linux, what leaves that group still stays a descendant."""
        if sys.platform == "linux":
            from fakelan._sandbox.linux import adopt_orphans

            adopt_orphans()
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, process_group=0)

    def _kill(child: "subprocess.Popen[bytes]") -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()

    def _kill_the_rest(child: "subprocess.Popen[bytes]") -> None:
        from fakelan._sandbox.supervisor import descendants

        _kill(child)
        with suppress(ChildProcessError):
            while True:  # a process may start another as it is killed
                os.waitpid(-1, os.WNOHANG)
                for process in descendants():
                    with suppress(ProcessLookupError):
                        os.kill(process, signal.SIGKILL)
                os.wait()


def main() -> None:
    sys.path.append(str(Path(__file__).parents[2]))
    try:
        child = _start(sys.argv[1:])
    except OSError as error:
        return _tell(error=error.strerror)
    _tell(pid=child.pid)

    def kill_at_end_of_input() -> None:
        with suppress(OSError):
            os.read(0, 1)
        _kill(child)

    threading.Thread(target=kill_at_end_of_input, daemon=True).start()
    code = child.wait()
    _kill_the_rest(child)
    _tell(code=code)


if __name__ == "__main__":
    main()
