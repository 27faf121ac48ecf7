"""Config files that `fakelan run` renders for its command, with the devices' addresses."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._control.addresses import address
from .._engine.jinja import TemplateError, Text
from .._errors import UsageError
from .serving import Served


@contextmanager
def rendered(template: Path, target: Path, served: Served) -> Iterator[None]:
    """Render `template` into `target` until the block ends. A file there may be a real config, so it is refused."""
    devices = {name: address(each) | {"hostname": each.hostname} for name, each in served.lan.devices.items()}
    values = {"devices": devices, "control_url": served.control, "env": dict(os.environ)}
    try:
        text = Text(template.read_text(encoding="utf-8-sig"), False).render(values)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(
            f"{target} exists, and --template replaces no file: remove it, or name another"
        ) from None
    except (TemplateError, UnicodeError, OSError) as error:
        raise UsageError(f"{template}: {error}") from None
    try:
        yield
    finally:
        target.unlink(missing_ok=True)
