import asyncio
import math
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from fakelan import UsageError
from fakelan_harness import Emitter, Owner, TestClock


@pytest.fixture
def owner():
    owner = Owner()
    owner.clock = TestClock()
    return owner


async def test_disposal_is_once_newest_first_and_awaits_each(owner):
    order = []

    async def slow():
        await asyncio.sleep(0)
        order.append("slow")

    @asynccontextmanager
    async def resource():
        yield "entered"
        order.append("resource")

    owner.on_dispose(lambda: order.append("first"))
    owner.own(Owner()).on_dispose(lambda: order.append("child"))
    assert await owner.enter(resource()) == "entered"
    owner.on_dispose(lambda: order.append("withdrawn"))()
    owner.on_dispose(slow)
    await owner.dispose()
    await owner.dispose()
    assert order == ["slow", "resource", "child", "first"]


async def test_errors_are_collected_and_raised_at_the_end(owner):
    ran = []
    owner.on_dispose(lambda: ran.append(True))
    owner.on_dispose(lambda: 1 / 0)
    owner.on_dispose(lambda: {}["key"])
    with pytest.raises(ExceptionGroup) as raised:
        await owner.dispose()
    assert [type(error) for error in raised.value.exceptions] == [KeyError, ZeroDivisionError]
    assert ran


async def test_a_teardown_may_await_a_task_that_it_cancelled(owner):
    task = asyncio.create_task(asyncio.Event().wait())
    owner.on_dispose(lambda: task)
    owner.on_dispose(task.cancel)
    await owner.dispose()
    assert task.cancelled()


@pytest.mark.parametrize(
    "register",
    [
        lambda owner: owner.on_dispose(print),
        lambda owner: owner.own(Owner()),
        lambda owner: owner.every(1, print),
        lambda owner: owner.after(1, print),
        lambda owner: owner.listen(Emitter(), print),
        lambda owner: owner.spawn(asyncio.sleep(0)),
    ],
)
async def test_registering_after_disposal_raises(owner, register):
    await owner.dispose()
    with pytest.raises(UsageError, match="Owner is disposed"):
        register(owner)


def test_children_inherit_the_clock(owner):
    child = Owner()
    grandchild = child.own(Owner())
    owner.own(child)
    assert grandchild.clock is child.clock is owner.clock


async def test_every_fires_after_one_period_and_may_overlap(owner):
    began, ended = [], []

    async def slow():
        began.append(owner.clock.elapsed)
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    owner.every(timedelta(minutes=1), slow)
    await owner.clock.advance(180)
    assert (began, ended) == ([60, 120, 180], [])
    await owner.dispose()
    await owner.clock.advance(180)
    assert len(began) == len(ended) == 3


async def test_timers_can_be_cancelled(owner):
    fired = []
    owner.after(5, lambda: fired.append("once"))
    owner.after(5, lambda: fired.append("never"))()
    cancel = owner.every(4, lambda: fired.append("tick"))
    await owner.clock.advance(6)
    cancel()
    await owner.clock.advance(60)
    assert fired == ["tick", "once"]


async def test_a_timer_may_dispose_its_owner(owner):
    owner.after(1, owner.dispose)
    await owner.clock.advance(1)
    assert owner.disposed


@pytest.mark.parametrize("bad", [-1, math.nan, math.inf, True, "5"])
async def test_bad_durations_are_refused(owner, bad):
    with pytest.raises(UsageError, match="delay must"):
        owner.after(bad, print)
    with pytest.raises(UsageError, match="period must"):
        owner.every(bad, print)


async def test_zero_is_a_delay_but_no_period(owner):
    owner.after(0, print)()
    with pytest.raises(UsageError, match="period must be positive, got 0"):
        owner.every(0, print)


async def test_listeners_end_with_their_owner(owner):
    news, heard = Emitter(), []

    async def later(value):
        heard.append(-value)

    owner.listen(news, heard.append)
    owner.listen(news, later)
    news.emit(1)
    await owner.clock.advance(0)
    await owner.dispose()
    news.emit(2)
    assert heard == [1, -1]
