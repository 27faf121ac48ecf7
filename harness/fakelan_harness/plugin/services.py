"""What a plugin tells its host unasked: log lines, store writes and throttled notices."""

import json
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import fakelan

from .._errors import TEXT_CHARS, error_text
from .context import CAUSE
from .messages import Message, Send, present, to_json

LOG_DATA_CHARS = 65_536
KEY_CHARS = 200
STORED_CHARS = 1_048_576


class Log:
    """The plugin's log. `data` must be able to leave the process; an exception is sent with its stack."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def debug(self, message: str, data: object = None) -> None:
        self._write("debug", message, data)

    def info(self, message: str, data: object = None) -> None:
        self._write("info", message, data)

    def warn(self, message: str, data: object = None) -> None:
        self._write("warn", message, data)

    def error(self, message: str, data: object = None) -> None:
        self._write("error", message, data)

    def _write(self, level: str, message: str, data: object) -> None:
        if isinstance(data, BaseException):
            stack = "".join(traceback.format_exception(data))[-TEXT_CHARS:]
            data = {"error": error_text(data), "stack": stack}
        try:
            size = len(to_json(data, default=repr))
        except (TypeError, ValueError):
            size = len(repr(data))
        if size > LOG_DATA_CHARS:
            data = f"[data left out: {size} characters, over the limit of {LOG_DATA_CHARS}]"
        text = str(message)[:TEXT_CHARS]
        self._send(present(type="log", level=level, message=text, data=data, cause_id=CAUSE.get()))


class Store:
    """The plugin's JSON values. They go in and come out as copies."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._texts: dict[str, str] = {}

    def get(self, key: str, default: Any = None) -> Any:
        return json.loads(self._texts[key]) if key in self._texts else default

    def set(self, key: str, value: object) -> None:
        self._keep(key, value)
        self._send({"type": "store.set", "key": key, "value": self.get(key)})

    def seed(self, values: Mapping[str, object]) -> dict[str, Any]:
        """For the host: put in the values of an earlier run, which sends no message. Gives a copy of them."""
        for key, value in values.items():
            self._keep(key, value)
        return {key: self.get(key) for key in values}

    def _keep(self, key: str, value: object) -> None:
        if not isinstance(key, str) or not 1 <= len(key) <= KEY_CHARS:
            raise fakelan.UsageError(f"a store key is text of 1 to {KEY_CHARS} characters, not {key!r:.60}")
        try:
            text = to_json(value)
        except (TypeError, ValueError) as error:
            raise fakelan.UsageError(f"the value for store key {key!r} is not JSON: {error}") from None
        if len(text) > STORED_CHARS:
            raise fakelan.UsageError(
                f"the value for store key {key!r} is {len(text)} characters, over the limit of {STORED_CHARS}"
            )
        self._texts[key] = text

    def delete(self, key: str) -> None:
        if self._texts.pop(key, None) is not None:
            self._send({"type": "store.delete", "key": key})

    def keys(self) -> list[str]:
        return list(self._texts)


class Throttle:
    """A rate limit: a first message goes at once, and of those within `window`, the last goes at its end."""

    def __init__(self, clock: fakelan.Clock, window: float, send: Send) -> None:
        self._clock = clock
        self._window = window
        self._send: Send | None = send
        self._waiting: Message | None = None
        self._cancel: Callable[[], object] | None = None

    def offer(self, message: Message) -> None:
        if self._cancel:
            self._waiting = message
        elif self._send:
            self._cancel = self._clock.after(self._window, self._reopen)
            self._send(message)

    def close(self) -> None:
        """Drop what waits, and all that is offered later."""
        if self._cancel:
            self._cancel()
        self._send = self._cancel = self._waiting = None

    def _reopen(self) -> None:
        waiting, self._waiting, self._cancel = self._waiting, None, None
        if waiting:
            self.offer(waiting)
