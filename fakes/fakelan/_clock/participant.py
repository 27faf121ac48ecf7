"""How something outside this process follows the clock."""

from abc import ABC, abstractmethod


class Participant(ABC):
    """Something with timers of its own, such as another program, that can say when it is idle.

    The clock calls these methods from any thread, one at a time, while no attached loop runs.
    """

    name: str  # for the report of a stall
    pid: int | None = None  # of its process, which the clock then doesn't report as unseen

    @abstractmethod
    def busy(self) -> bool:
        """Whether it has work to do at the present time. While it has, the clock asks every millisecond."""

    @abstractmethod
    def next_timer(self) -> float | None:
        """When its first timer is due, on the scale of `clock.monotonic()`."""

    @abstractmethod
    def moved(self, monotonic: float, now: float) -> None:
        """Hear the new time, before anything fires at that time."""

    @abstractmethod
    def fire(self) -> None:
        """Run its first timer, which is due, and be busy until that is done."""
