"""The command line on Windows, where another process can only kill it, or press Ctrl-Break on a shared console.

The tests may have no console. So they set a named event, on which this script raises that key's signal itself.
"""

import ctypes
import os
import signal
import threading


def event_of(pid):
    return ctypes.windll.kernel32.CreateEventW(None, True, False, f"fakelan-stop-{pid}")


def press_when_asked(event):
    ctypes.windll.kernel32.WaitForSingleObject(event, -1)
    signal.raise_signal(signal.SIGBREAK)


if __name__ == "__main__":
    from fakelan._cli import main

    arguments = [event_of(os.getpid())]
    threading.Thread(target=press_when_asked, args=arguments, name="fakelan-stop", daemon=True).start()
    main(prog_name="fakelan")
