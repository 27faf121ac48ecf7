"""Time waits for loopback I/O, executor jobs and holds."""

import asyncio
import hashlib
import os
import socket
import sys
import threading

import pytest


async def echo(reader, writer):
    while line := await reader.readline():
        writer.write(line)


async def test_each_timers_traffic_settles_before_the_next_timer(clock, background):
    address, answered = background.serve(echo), []

    async def ask():
        reader, writer = await asyncio.open_connection(*address)
        for _ in range(5):
            writer.write(b"ping\n")
            await reader.readline()
        writer.close()
        answered.append(clock.elapsed)

    clock.every(0.001, ask)
    await clock.advance(0.05)
    assert answered == [number / 1000 for number in range(1, 51)]


async def test_a_tie_between_two_loops_goes_to_the_older_timer(clock, background):
    async def answer_late(reader, writer):
        await reader.readline()
        await asyncio.sleep(5)
        writer.write(b"late\n")

    address = background.serve(answer_late)
    for device_first in [True, False] * 30:
        reader, writer = await asyncio.open_connection(*address)
        answer = asyncio.create_task(reader.readline())
        if device_first:
            writer.write(b"ask\n")
            await clock.advance(0)
            clock.after(5, answer.cancel)
        else:
            clock.after(5, answer.cancel)
            writer.write(b"ask\n")
        await clock.advance(5)
        assert answer.cancelled() is not device_first
        writer.close()


async def test_bytes_held_back_by_nagle_arrive_before_time_moves(clock, background):
    address, loop = background.serve(echo), asyncio.get_running_loop()

    async def talk(client):
        await loop.sock_connect(client, address)
        for _ in range(50):
            await loop.sock_sendall(client, b"pi")
            await loop.sock_sendall(client, b"ng\n")
            async with asyncio.timeout(1):
                assert await loop.sock_recv(client, 5) == b"ping\n"

    with socket.socket() as client:
        client.setblocking(False)
        await clock.run(talk(client))
    assert clock.elapsed == 0


@pytest.mark.linux_only("only there does the clock send a socket's ACK")
async def test_a_blocking_socket_that_a_loop_watches_stays_blocking(clock):
    loop, (one, other) = asyncio.get_running_loop(), socket.socketpair()
    with one, other:
        loop.add_reader(one, one.recv, 1)
        other.send(b"x")
        socket.setdefaulttimeout(5)
        try:
            await clock.advance(1)
        finally:
            socket.setdefaulttimeout(None)
            loop.remove_reader(one)
        assert os.get_blocking(one.fileno())


async def test_a_large_transfer_takes_no_time(clock, background):
    size = 20_000_000

    async def send(reader, writer):
        writer.write(bytes(size))
        await writer.drain()

    reader, writer = await asyncio.open_connection(*background.serve(send))
    assert len(await clock.run(asyncio.wait_for(reader.read(), 1))) == size
    assert clock.elapsed == 0
    writer.close()


async def test_a_peer_that_stops_reading_does_not_stop_time(clock, background):
    _, writer = await asyncio.open_connection(*background.serve(lambda *_: asyncio.Event().wait()))
    writer.write(bytes(30_000_000))
    with pytest.raises(TimeoutError):
        await clock.run(asyncio.wait_for(writer.drain(), 30))
    assert clock.elapsed == 30
    writer.transport.abort()


def slow_work():
    return hashlib.pbkdf2_hmac("sha256", b"", b"", 50_000)


async def test_time_waits_for_executor_jobs(clock):
    assert await clock.run(asyncio.wait_for(asyncio.to_thread(slow_work), 1)) == slow_work()
    assert clock.elapsed == 0


async def test_a_hold_covers_a_subprocess(clock):
    async def child():
        with clock.hold():
            process = await asyncio.create_subprocess_exec(sys.executable, "-S", "-c", "pass")
            return await process.wait()

    assert await clock.run(asyncio.wait_for(child(), 1)) == 0
    assert clock.elapsed == 0


def test_a_foreign_thread_can_hold_a_blocking_advance(clock, background):
    holding, seen = threading.Event(), []

    def work():
        with clock.hold():
            holding.set()
            slow_work()
            seen.append(clock.elapsed)

    thread = threading.Thread(target=work)
    thread.start()
    holding.wait()
    clock.advance(60)
    thread.join()
    assert (seen, clock.elapsed) == ([0], 60)


def test_a_blocking_advance_drives_other_loops(clock, background):
    async def answer_late(reader, writer):
        await asyncio.sleep(7)
        writer.write(b"late")

    with socket.create_connection(background.serve(answer_late)) as client:
        client.setblocking(False)
        clock.advance(6.999)
        with pytest.raises(BlockingIOError):
            client.recv(4)
        clock.advance(0.001)
        assert client.recv(4) == b"late"
