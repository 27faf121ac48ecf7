"""An unmodified aiohttp poller, and a device on which some replies hang and some come late."""

import asyncio
import random

import aiohttp

PERIOD, TIMEOUT, LATE = 60, 30, 7
DAY = 24 * 3600


def plan(seed, polls=DAY // PERIOD):
    """How each poll is answered."""
    return random.Random(seed).choices(["prompt", "late", "hang"], [8, 1, 1], k=polls)


def expected(answers):
    """The start, outcome and duration of each poll."""
    results = {"prompt": ("ok", 0), "late": ("ok", LATE), "hang": ("timeout", TIMEOUT)}
    return [(number * PERIOD, *results[answer]) for number, answer in enumerate(answers)]


async def poll(url, polls):
    """Ordinary client code, which knows nothing of the clock."""
    loop = asyncio.get_running_loop()
    origin, results = loop.time(), []
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT)) as session:
        for number in range(1, polls + 1):
            began = loop.time()
            try:
                async with session.get(f"{url}/status") as response:
                    outcome = "ok" if await response.json() == {"ok": True} else "wrong"
            except TimeoutError:
                outcome = "timeout"
            results.append((began - origin, outcome, loop.time() - began))
            await asyncio.sleep(origin + number * PERIOD - loop.time())
    return results
