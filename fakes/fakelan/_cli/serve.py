"""fakelan serve: devices until a signal."""

import json
import shutil
import sys
from contextlib import redirect_stdout

import click

from .._control.addresses import address, listed, something_to_try
from .._system import shell_line
from .serving import Options, Served, serving, serving_options
from .stop import Stop
from .watchdog import watchdog

_SHOWN = 20


def _announce(served: Served, is_token_new: bool) -> None:
    devices = listed(served.lan)
    shown = devices[:_SHOWN]
    width = max(len(device.name) for device in shown)
    for device in shown:
        others = "  ".join(f"{name} {port}" for name, port in device.ports.items() if port != device.port)
        click.echo(f"{click.style(device.name.ljust(width), bold=True)}  {device.url}  {others}".rstrip())
    if more := len(devices) - len(shown):
        click.echo(f"and {more} more, which the dashboard and --json list")
    fragment = f"#token={served.token}" if is_token_new else ""
    click.echo(f"\nDashboard:  {served.control}/{fragment}")
    tries = [line for line in map(something_to_try, shown) if line][:1]
    program = "fakelan" if shutil.which("fakelan") else shell_line([sys.executable, "-m", "fakelan"])
    for name in served.lan._server.services:
        if arguments := served.lan._known()[name].service_example(*served.lan.service(name)):
            tries.append(f"{program} {arguments}")
    click.echo("".join(f"Try:  {line}\n" for line in tries) + "Ctrl-C stops.\n")


@click.command("serve")
@serving_options
@click.option("--json", "as_json", is_flag=True, help="Print the addresses as one line of JSON.")
def command(options: Options, as_json: bool) -> None:
    """Serve devices, the control API and the dashboard until interrupted.

    A SOURCE is a folder, a name under test/fixtures, a bundled device or a capture file.
    """
    stop, output = Stop(), sys.stdout
    with (
        watchdog(lambda: stop.is_asked),
        redirect_stdout(sys.stderr if as_json else output),  # what a device.py prints must not join the JSON
        serving(options) as served,
    ):
        # A token that the user chose stays out of logs.
        is_token_new = bool(served.token and not options.token)
        if as_json:
            devices = [address(device) for device in listed(served.lan)]
            token = {"token": served.token} if is_token_new else {}
            click.echo(json.dumps({"devices": devices, "control": served.control, **token}), output)
        else:
            _announce(served, is_token_new)
        stop.wait()
