"""Groups WebSocket and event-stream connections into the endpoints of a device file."""

from ..exchange import EventStream, WebSocket, header
from .draft import Draft, Spec, encode, kept_headers
from .streams import Connection


def endpoints(found: list[Connection], kind: type[WebSocket] | type[EventStream], draft: Draft) -> list[Spec]:
    """Connections in a row that open alike share an endpoint. One that opens differently gets the next."""
    runs: dict[str, list[tuple[Spec, list[Connection]]]] = {}
    for connection in found:
        stream = connection.exchange
        if isinstance(stream, kind):
            opening: Spec = {"path": connection.channel, **kept_headers(stream.headers, ("sec-websocket-",))}
            if chosen := header(stream.headers, "sec-websocket-protocol"):
                opening["subprotocols"] = [chosen]
            if step := draft.step(connection.greeting):
                opening["on_connect"] = step
            earlier = runs.setdefault(connection.channel, [])
            if earlier and encode(earlier[-1][0]) == encode(opening):
                earlier[-1][1].append(connection)
            else:
                earlier.append((opening, [connection]))
    specs = []
    # A path with no query takes any, so it goes after those that have one.
    for _, run in sorted(runs.items(), key=lambda each: "?" not in each[0]):
        everything = [episode for _, members in run for each in members for episode in each.episodes]
        for number, (opening, members) in enumerate(run, 1):
            own = [episode for each in members for episode in each.episodes]
            # A client that reconnects at other moments than the recorded one still gets its answers.
            asked = {encode(episode.when) for episode in own}
            rest = [e for e in everything if encode(e.when) not in asked] if len(run) <= 20 else []
            rules = draft.rules(own + rest)
            times = {"times": len(members)} if number < len(run) else {}
            specs.append(opening | times | ({"rules": rules} if rules else {}))
    return specs
