"""A script that runs a command, and kills all that the command started once it ends, or this script's input does.

That input is a pipe from the test's process, so it also ends when that process is killed. On standard error the
script writes two lines of JSON: the command's `pid` or the `error` that kept it from starting, and its exit `code`.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path


def _tell(**fields: object) -> None:
    with suppress(OSError):
        os.write(2, json.dumps(fields).encode() + b"\n")


def main() -> None:
    sys.path.append(str(Path(__file__).parents[2]))
    from fakelan._system import commands

    try:
        child = commands.start(sys.argv[1:], os.environ, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    except OSError as error:
        return _tell(error=error.strerror)
    _tell(pid=child.pid)

    def kill_at_end_of_input() -> None:
        with suppress(OSError):
            os.read(0, 1)
        commands.kill(child)

    threading.Thread(target=kill_at_end_of_input, daemon=True).start()
    code = child.wait()
    commands.kill_the_rest(child)
    _tell(code=code)


if __name__ == "__main__":
    main()
