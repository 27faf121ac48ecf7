"""Node and Python programs follow the test clock."""

import asyncio
import re
import socket
import sys
from datetime import UTC, datetime

import pytest

from fakelan import WaitTimeout
from fakelan._programs.followers import _Follower
from support import needs
from support.pollers import POLLERS, poll

pytestmark = pytest.mark.posix_only("programs on the clock and the LAN are not supported on Windows yet")


@pytest.mark.parametrize("poller", POLLERS)
async def test_polls_and_their_timeouts_are_exact(lan, clock, poller):
    await poll(lan, clock, poller, hours=1)


async def test_every_kind_of_node_timer(clock, node):
    program = await node(
        """
        import { scheduler, setInterval as ticks, setTimeout as sleep } from "node:timers/promises";
        import net from "node:net";
        const start = Date.now(), say = (what) => console.log(what, Date.now() - start);
        setTimeout(say, 0, "zero");
        clearTimeout(setTimeout(say, 10, "cleared"));
        clearTimeout(+setTimeout(say, 10, "cleared by its number"));
        const again = setTimeout(say, 1000, "refreshed");
        setTimeout(() => again.refresh(), 500);
        setTimeout(() => again.refresh(), 6000);
        sleep(2000).then(() => say("promise"));
        scheduler.wait(2000).then(() => say("tie"));
        AbortSignal.timeout(3000).onabort = () => say("abort");
        const server = net.createServer().listen(0, "127.0.0.1", () => {
          net.connect(server.address().port, "127.0.0.1").setTimeout(4000, () => say("socket"));
        });
        console.log("ready");
        let count = 0;
        for await (const _ of ticks(4500)) if (say("tick") ?? ++count === 2) break;
        """,
        ready="ready",
    )
    await clock.advance(60)
    assert program.output[1:] == [
        *("zero 1", "refreshed 1500", "promise 2000", "tie 2000", "abort 3000", "socket 4000"),
        *("tick 4500", "refreshed 7000", "tick 9000"),
    ]


async def test_nodes_work_on_other_threads_takes_no_time(clock, node):
    program = await node("""
        import { execFile } from "node:child_process";
        import { pbkdf2 } from "node:crypto";
        import { once } from "node:events";
        import { readFile } from "node:fs/promises";
        import { promisify } from "node:util";
        import { Worker } from "node:worker_threads";
        import { gzip } from "node:zlib";
        import { register } from "node:module";
        register("data:text/javascript,");  // starts a thread for module hooks, as tsx does
        const start = Date.now();
        setInterval(() => {}, 1).unref();
        await promisify(pbkdf2)("a", "b", 50_000, 32, "sha256");
        await crypto.subtle.digest("SHA-256", Buffer.alloc(5e6));
        await promisify(gzip)((await readFile(process.execPath)).subarray(0, 1e6));
        await promisify(execFile)("sleep", ["0.05"], { timeout: 10 });
        await once(new Worker("setTimeout(() => {}, 20)", { eval: true }), "exit");
        console.log(Date.now() - start);
    """)
    assert await program.wait() == 0
    assert program.output == ["20"]


def test_every_kind_of_python_wait(clock, python):
    program = python("""
        import asyncio, queue, select, socket, subprocess, sys, threading, time
        from concurrent.futures import ThreadPoolExecutor
        from contextlib import suppress

        def thread(seconds):
            worker = threading.Timer(seconds, int)
            worker.start()
            return worker

        def read():
            silent.settimeout(5)
            silent.recv(1)

        def contend():
            lock = threading.RLock()
            def hold():
                with lock:
                    time.sleep(4)
            with ThreadPoolExecutor() as pool:
                pool.submit(hold), pool.submit(hold)

        silent, _ = socket.socketpair()
        for wait in [
            lambda: time.sleep(1),
            lambda: threading.Event().wait(2),
            lambda: queue.Queue().get(timeout=3),
            lambda: select.select([silent], [], [], 4),
            read,
            lambda: thread(6).join(),
            lambda: asyncio.run(asyncio.wait_for(asyncio.Event().wait(), 7)),
            contend,
            lambda: asyncio.run(asyncio.to_thread(time.sleep, 9)),
            lambda: subprocess.run([sys.executable, "-c", "import time; time.sleep(10)"]),
            lambda: subprocess.run(["sleep", "0.05"], capture_output=True, timeout=0.01),
        ]:
            start = time.monotonic()
            with suppress(TimeoutError, queue.Empty):
                wait()
            print(round(time.monotonic() - start, 2))
        threading.Timer(60, print, ["after the main thread"]).start()
    """)
    assert program.wait() == 0, program.output
    assert program.output == [*(f"{seconds}.0" for seconds in [*range(1, 11), 0]), "after the main thread"]


async def test_the_date_is_the_clocks_and_follows_a_jump(clock, node, python):
    programs = [
        await node("""
            const start = [performance.now(), process.hrtime(), process.uptime()];
            setInterval(() => {
              const spans = [(performance.now() - start[0]) / 1000, process.hrtime(start[1])[0]];
              spans.push(process.uptime() - start[2]);
              console.log(new Date().toISOString().slice(0, 19), Date.now() / 1000, ...new Set(spans));
            }, 90_000);
        """),
        await python("""
            import time
            from datetime import date, datetime, timezone
            start = time.monotonic()
            while not time.sleep(90):
                now = datetime.now(timezone.utc)
                assert type(now) is datetime and date.today().year == time.localtime().tm_year == now.year
                print(now.isoformat()[:19], int(time.time()), int(time.monotonic() - start))
        """),
    ]
    clock.jump(datetime(2031, 6, 1, tzinfo=UTC).timestamp() - clock.now())
    await clock.advance(90)
    assert [each.output for each in programs] == [[f"2031-06-01T00:01:30 {clock.now():.0f} 90"]] * 2


async def test_two_programs_that_talk_to_each_other(clock, node, python):
    server = await node(
        """
        import { createServer } from "node:http";
        const server = createServer((request, response) => setTimeout(() => response.end("" + Date.now()), 2000));
        server.listen(0, "127.0.0.1", () => console.log("port", server.address().port));
        """,
        ready="port",
    )
    client = await python(f"""
        import time, urllib.request
        while not time.sleep(8):
            print(int(urllib.request.urlopen("http://127.0.0.1:{server.output[0].split()[1]}", timeout=3).read()))
    """)
    start = clock.now()
    await clock.advance(300)
    assert [int(line) / 1000 - start for line in client.output] == list(range(10, 301, 10))


async def test_node_reads_what_came_with_a_new_connection_before_time_moves(clock, node):
    server = await node(
        """
        import { createServer } from "node:net";
        const start = Date.now();
        const server = createServer((socket) => socket.on("data", () => console.log(Date.now() - start)));
        server.listen(0, "127.0.0.1", () => console.log(server.address().port));
        """,
        ready=re.compile(r"\d"),
    )

    def notify():
        with socket.create_connection(("127.0.0.1", int(server.output[0]))) as client:
            client.send(b"on")

    clock.every(1, notify)
    await clock.advance(200)
    assert server.output[1:] == [str(1000 * second) for second in range(1, 201)]


async def test_a_timer_costs_one_question_to_each_other_program(clock, python, monkeypatch):
    monkeypatch.setattr(
        "fakelan._programs.followers._ANSWER_SECONDS", 10
    )  # or a late answer is asked for again
    programs = [
        await python(f"import time\nwhile not time.sleep({period}): pass") for period in (1, 999, 999, 999)
    ]
    await clock.advance(0)
    asked, is_idle = [], _Follower.is_idle
    monkeypatch.setattr(_Follower, "is_idle", lambda self: asked.append(self) or is_idle(self))
    await clock.advance(100)
    assert 100 * len(programs) <= len(asked) < 100 * 2 * len(programs)


async def test_a_start_and_a_stop_move_time_as_far_as_they_need(clock, node):
    program = await node(
        """
        setInterval(() => {}, 100);
        process.on("SIGTERM", () => setTimeout(process.exit, 3000, 7));
        setTimeout(console.log, 2000, "ready");
        """,
        ready="ready",
    )
    assert clock.elapsed == 2
    assert await program.stop() == 7
    assert clock.elapsed == 5


async def test_programs_start_side_by_side(clock, python):
    code = "import time; time.sleep(3); print('up'); time.sleep(1e6)"
    programs = await asyncio.gather(*(python(code, ready="up") for _ in range(2)))
    assert [each.output for each in programs] == [["up"], ["up"]]
    assert clock.elapsed in (3, 6)  # the second may start once the first is ready


def test_one_that_ignores_sigterm_is_killed_after_ten_seconds(clock, python):
    program = python(
        "import signal, time; signal.signal(15, print); print('up'); time.sleep(1e6)", ready="up"
    )
    assert program.stop() == -9
    assert clock.elapsed == 10


async def test_a_program_behind_a_shell_script_follows(clock, start_program):
    script = f"sleep 0.05; {needs.tool('node')} -e 'setInterval(console.log, 60_000, \"tick\")'; exit"
    program = await start_program(["sh", "-c", script])
    await clock.advance(180)
    assert program.output == ["tick"] * 3


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("open(os.pipe()[0]).read()", r"busy program: python.*MainThread is at .*main\.py:3"),
        (
            "subprocess.Popen(['sleep', '60']).wait()",
            r"it has started process \d+, and one runs in real time",
        ),
    ],
)
def test_what_the_clock_cant_see_is_named(clock, start_program, code, text):
    files = {"main.py": f"import os, subprocess, time\ntime.sleep(1)\n{code}"}
    program = start_program([sys.executable, "main.py"], files=files)
    clock.stall_timeout = 0.6
    with pytest.raises(WaitTimeout, match=text):
        clock.advance(2)
    assert clock.elapsed == 1
    program.stop()


def test_the_projects_own_sitecustomize_and_node_options_still_apply(clock, tmp_path, node, python):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    programs = [
        python("", env={"PYTHONPATH": tmp_path}),
        node("console.log(process.title)", env={"NODE_OPTIONS": "--title=customized"}),
    ]
    assert [(each.wait(), each.output) for each in programs] == [(0, ["customized"])] * 2


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_workers_of_multiprocessing_follow(clock, python, method):
    program = python(f"""
        import multiprocessing, time
        if __name__ == "__main__":
            start = time.time()
            worker = multiprocessing.get_context("{method}").Process(target=time.sleep, args=[50])
            worker.start()
            worker.join()
            print(time.time() - start)
    """)
    assert (program.wait(), program.output) == (0, ["50.0"])
