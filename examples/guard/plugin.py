"""Refuses to write the files that a project lists as protected."""

from fakelan_harness import Plugin, deny, hook


class Guard(Plugin):
    @hook("tool.call", tool="Write")
    async def check(self, event, next):
        protected = await self.call("fs.read", path=".protected")
        if event["path"] in protected.splitlines():
            return deny(f"{event['path']} is protected")
        return await next(event)
