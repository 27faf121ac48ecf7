"""A client that copes with everything: it reads a lamp's name over HTTP, and follows its level over TCP."""

import asyncio
import contextlib
import json

import aiohttp


class LampError(Exception):
    pass


class Lamp:
    def __init__(self, url, host, port):
        self.url, self.address = url, (host, port)
        self.name = self.level = None

    async def __aenter__(self):
        self.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10))
        self.follower = asyncio.create_task(self.follow())
        try:
            self.name = self.parse(await self.get("/info"), "name", str)
        except BaseException:
            await self.stop_following()  # after a failed start
            await self.session.close()  # after a failed start
            raise
        return self

    async def __aexit__(self, *_):
        await self.stop_following()
        await self.session.close()

    async def stop_following(self):
        if self.follower.cancel():
            with contextlib.suppress(asyncio.CancelledError):
                await self.follower

    async def get(self, path):
        for _ in range(2):
            try:
                async with self.session.get(self.url + path) as response:
                    body = await response.read()
                    if response.status == 200:
                        return body
            except (aiohttp.ClientError, TimeoutError):
                pass
            await asyncio.sleep(200)
        raise LampError("no answer")

    def parse(self, body, key, kind):
        try:
            document = json.loads(body)
        except ValueError as error:
            raise LampError("not JSON") from error
        value = document.get(key) if isinstance(document, dict) else None
        if not isinstance(value, kind):
            raise LampError(f"no {key}")
        return value

    async def follow(self):
        while True:
            with contextlib.suppress(OSError, LampError):
                await self.read_levels()
            await asyncio.sleep(300)

    async def read_levels(self):
        reader, writer = await asyncio.open_connection(*self.address)
        try:
            while True:
                line = await reader.readline()
                if not line:
                    return  # the lamp has closed
                self.level = self.parse(line, "level", int)
        finally:
            writer.close()
