"""Programs that know nothing of fakelan, and poll a device each minute with a timeout of 5 s."""

import sys
from contextlib import ExitStack
from textwrap import dedent

from fakelan import Program
from support import needs

POLLERS = {
    "node": """
        const start = Date.now();
        setInterval(() => {
          fetch(process.env.URL, { signal: AbortSignal.timeout(5000) })
            .then((reply) => reply.text(), () => "hung")
            .then((text) => console.log((Date.now() - start) / 1000, text));
        }, 60_000);
    """,
    "asyncio": """
        import asyncio, os, time
        import aiohttp

        async def main():
            start = time.time()
            async with aiohttp.ClientSession() as session:
                while True:
                    await asyncio.sleep(60 - (time.time() - start) % 60)
                    try:
                        async with asyncio.timeout(5), session.get(os.environ["URL"]) as reply:
                            text = await reply.text()
                    except TimeoutError:
                        text = "hung"
                    print(f"{time.time() - start:g} {text}")

        asyncio.run(main())
    """,
    "blocking": """
        import os, time, urllib.request

        start = time.time()
        while True:
            time.sleep(60 - (time.time() - start) % 60)
            try:
                text = urllib.request.urlopen(os.environ["URL"], timeout=5).read().decode()
            except TimeoutError:
                text = "hung"
            print(f"{time.time() - start:g} {text}")
    """,
}


def command_for(language, code):
    return [needs.tool("node"), "-e", code] if language == "node" else [sys.executable, "-c", code]


async def poll(lan, clock, poller, hours, copies=1):
    """In each hour, the first six replies hang. Checks when each poll arrived, and when it ended."""
    meters = [lan.add({"http": [{"when": "GET /status", "reply": {"text": "ok"}}]}) for _ in range(copies)]
    command = command_for(poller, dedent(POLLERS[poller]))
    with ExitStack() as stack:
        programs = [
            stack.enter_context(Program(command, env={"URL": f"{each.url}/status"})) for each in meters
        ]
        for program in programs:
            await program.start()
        start = clock.now()
        for _ in range(hours):
            for meter in meters:
                meter.fault("hang", times=6)
            await clock.advance(3600)
    minutes = range(60, hours * 3600 + 1, 60)
    for meter, program in zip(meters, programs, strict=True):
        assert [entry.time - start for entry in meter.journal.find("GET /status")] == list(minutes)
        assert program.output == [f"{at + 5} hung" if 0 < at % 3600 <= 360 else f"{at} ok" for at in minutes]
