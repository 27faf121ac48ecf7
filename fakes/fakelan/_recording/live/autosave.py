"""Saves a recording again and again while it grows, on a thread of its own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic

from msgspec.structs import replace

from ..exchange import Exchange

# Each save distils the whole recording, since a secret found late may be in an early file. So saving gets a
# fixed share of the time that passes, and a long recording is saved less often.
_SHARE = 0.2
_BURST_SECONDS = 3.0  # of saving, before that share applies
_PROMPT_SECONDS = 0.25  # clients wait for saves only while one takes less than this


def snapshot(exchange: Exchange, first: int = 0) -> Exchange:
    """A copy that stays as it is. A message that came after the search for secrets would not be redacted."""
    return replace(exchange, messages=exchange.messages[first:])


class Autosaver:
    """The thread that saves.

    Add to `exchanges` or change one, then call `changed`. `on_error` hears of a save that failed.
    """

    def __init__(
        self,
        exchanges: list[Exchange],
        save: Callable[[list[Exchange]], object],
        on_error: Callable[[str], None],
    ) -> None:
        self.exchanges = exchanges
        self._save, self._on_error = save, on_error
        self._lock = threading.Condition()
        self._waiting: list[Future[None]] = []
        self._is_stale = self._is_closed = False
        self._is_prompt = True
        self._thread = threading.Thread(target=self._run, name="fakelan-save", daemon=True)
        self._thread.start()

    def changed(self) -> Future[None]:
        """Ask for a save. The future is done when that is on disk or, if a client would wait long, at once."""
        saved: Future[None] = Future()
        saved.set_running_or_notify_cancel()
        with self._lock:
            if self._is_prompt:
                self._waiting.append(saved)
            else:
                saved.set_result(None)
            self._is_stale = True
            self._lock.notify()
        return saved

    def _run(self) -> None:
        credit, since, failure = _BURST_SECONDS, monotonic(), ""
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._is_closed, max(0, -credit) / _SHARE)
                self._lock.wait_for(lambda: self._is_stale or self._is_closed)
                if self._is_closed:
                    return
                waiting, self._waiting, self._is_stale = self._waiting, [], False
            start = monotonic()
            credit = min(_BURST_SECONDS, credit + (start - since) * _SHARE)
            try:
                self._save([snapshot(each) for each in list(self.exchanges)])
                failure = ""
            except Exception as error:  # the recording goes on, and a later save may work
                if str(error) != failure:
                    self._on_error(failure := str(error))
            since = monotonic()
            credit -= since - start
            with self._lock:
                self._is_prompt = credit > 0 and since - start < _PROMPT_SECONDS
                if not self._is_prompt:
                    waiting, self._waiting = waiting + self._waiting, []
            for saved in waiting:
                saved.set_result(None)

    def close(self) -> None:
        """Stop saving. The last save is the caller's."""
        with self._lock:
            self._is_closed, self._is_prompt = True, False
            self._lock.notify()
        self._thread.join()
