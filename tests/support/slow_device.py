"""An unmodified aiohttp poller, and a device on which some replies hang and some come late."""

import asyncio

import aiohttp

PERIOD, TIMEOUT, LATE = 60, 30, 7
POLLS_A_DAY = 24 * 3600 // PERIOD


def slow_plug(lan):
    """One reply in ten hangs, and one in ten comes late, as the LAN's seed decides."""
    plug = lan.add({"http": [{"when": "GET /status", "reply": {"json": {"ok": True}}}]})
    plug.fault("hang", chance=0.1)
    plug.fault("delay", seconds=LATE, chance=0.1)
    return plug


def answers_of(plug):
    """How the device chose to answer each poll."""
    return [
        "hang" if "hang" in e.faults else "late" if "delay" in e.faults else "prompt" for e in plug.journal
    ]


def expected(answers):
    """The start, outcome and duration of each poll."""
    results = {"prompt": ("ok", 0), "late": ("ok", LATE), "hang": ("timeout", TIMEOUT)}
    return [(number * PERIOD, *results[answer]) for number, answer in enumerate(answers)]


async def poll(url, polls=POLLS_A_DAY):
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
