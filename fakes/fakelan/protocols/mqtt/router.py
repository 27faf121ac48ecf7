"""The broker's state: sessions, subscriptions, retained messages and wills. It knows no socket and no bytes."""

from asyncio import AbstractEventLoop
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

from fakelan.protocol import Message, Reply

from .fields import FORWARDED, Code
from .session import Client, Session, Subscription
from .topics import SHARED, FilterTree, matches, unshared

FOR_EVER = 0xFFFFFFFF  # as a session's expiry interval


class Router:
    """A broker's state from one boot to the next.

    `soon` calls back when the work at hand is done, and `journal` takes a will.
    """

    def __init__(
        self,
        loop: AbstractEventLoop,
        soon: Callable[[Callable[[], None]], None],
        note: Callable[[str], None],
        journal: Callable[[Message], None],
    ) -> None:
        self.sessions: dict[str, Session] = {}
        self._loop, self._soon, self._note, self._journal = loop, soon, note, journal
        self._tree = FilterTree[tuple[str, str], Subscription]()
        self._retained: dict[str, Message] = {}
        self._turns = Counter[str]()  # of each shared subscription
        self._assigned = count(1)

    def new_client_id(self) -> str:
        return next(name for number in self._assigned if (name := f"auto-{number}") not in self.sessions)

    def attach(self, client: Client, client_id: str, is_clean: bool) -> tuple[Session, bool]:
        """The session for a client that has connected, and whether it was there already (3.1.4)."""
        if (old := self.sessions.get(client_id)) and old.client:
            old.client.dismiss(Code.TAKEN_OVER)
        if old and (is_clean or not old.expiry):
            self._end(old)
        elif old:
            old.cancel_timers()
            if not _will_delay(old):
                self._publish_will(old)
        is_present = client_id in self.sessions
        session = self.sessions.setdefault(client_id, Session(client_id, self._loop.time, self._note))
        session.client = client
        return session, is_present

    def detach(self, session: Session) -> None:
        """Start the timers of a session whose client has gone.

        Even a will with no delay waits a moment, so that clients who go together don't hear of each other.
        """
        session.client, session.is_open = None, False

        def at_once(step: Callable[[Session], None]) -> None:
            if session.client is None and self.sessions.get(session.client_id) is session:
                step(session)

        for seconds, step in ((_will_delay(session), self._publish_will), (session.expiry, self._end)):
            if not seconds:
                self._soon(partial(at_once, step))
            elif seconds != FOR_EVER:
                session.timers.append(self._loop.call_later(seconds, step, session))

    def _end(self, session: Session) -> None:
        session.cancel_timers()
        del self.sessions[session.client_id]
        for name in list(session.subscriptions):
            self.unsubscribe(session, name)
        self._publish_will(session)

    def _publish_will(self, session: Session) -> None:
        will, session.will = session.will, None
        if will:
            self._journal(will.replace(will_of=session.client_id))
            self.publish(will, session)

    def close(self) -> None:
        while self.sessions:
            self.sessions.popitem()[1].cancel_timers()

    def subscribe(self, subscription: Subscription) -> bool:
        """Add or replace a subscription. Gives whether it is to get the retained messages (3.8.3.1, 4.8.2)."""
        session, name, options, _ = subscription
        is_new = name not in session.subscriptions
        session.subscriptions[name] = subscription
        self._tree.put(unshared(name), (session.client_id, name), subscription)
        return not name.startswith(SHARED) and options.retain_handling <= is_new

    def unsubscribe(self, session: Session, name: str) -> bool:
        if existed := name in session.subscriptions:
            del session.subscriptions[name]
            self._tree.remove(unshared(name), (session.client_id, name))
        return existed

    @property
    def retained(self) -> Iterator[Message]:
        now = self._loop.time()
        return (each for each in list(self._retained.values()) if each.get("_expires", now + 1) > now)

    def send_retained(self, subscription: Subscription) -> None:
        name = subscription.filter
        if "+" in name or "#" in name:
            found = [each for each in self.retained if matches(name, each.get("topic"))]
        else:
            found = [self._retained[name]] if name in self._retained else []
        for message in found:
            subscription.session.offer(_copy_for(subscription, message, is_retained=True))

    def subscribers(self, topic: str) -> list[Subscription]:
        return self._tree.find(topic)

    def publish(
        self,
        message: Message,
        sender: Session | None = None,
        found: list[Subscription] | None = None,
        skip: Session | None = None,
    ) -> None:
        """Retain a message if it asks for that, and offer it to each subscriber but `skip`.

        `found` is what `subscribers` gave for it, if nothing has happened since.
        """
        fields = vars(message)
        if "properties" in fields:
            message = self._stamped(message)
        if fields.get("retain"):
            self._retained[fields["topic"]] = message
            if not message.body:
                del self._retained[fields["topic"]]
        for each in self._chosen(self._tree.find(fields["topic"]) if found is None else found, sender):
            if each.session is not skip or each.filter.startswith(SHARED):
                each.session.offer(_copy_for(each, message))

    def _stamped(self, message: Message) -> Message:
        given = message.get("properties")
        message = message.replace(properties={key: each for key, each in given.items() if key in FORWARDED})
        if (seconds := given.get("message_expiry_interval")) is None:
            return message
        return message.replace(_expires=self._loop.time() + seconds)

    def copies(self, message: Message, session: Session) -> list[Reply]:
        """The copies of a message that are due to the session that `publish` is told to skip."""
        found = self._tree.find(message.get("topic"))
        own = [each for each in found if each.session is session and not each.filter.startswith(SHARED)]
        return [_copy_for(each, message) for each in self._chosen(own, None)]

    def _chosen(self, found: list[Subscription], sender: Session | None) -> Iterable[Subscription]:
        """Those of the matching subscriptions that get a copy.

        Where a client's filters overlap, the standards allow one copy or several (3.3.4). As from Mosquitto,
        version 5 gets one for each filter, and earlier versions get one in all.
        """
        chosen: dict[object, Subscription] = {}
        groups: dict[str, list[Subscription]] = {}
        for each in found:
            session, name, options, _ = each
            if name.startswith(SHARED):
                groups.setdefault(name, []).append(each)
            elif not (options.no_local and session is sender):
                key = (session, name) if session.version == 5 else session
                if key not in chosen or options.qos > chosen[key].options.qos:
                    chosen[key] = each
        for name, members in groups.items():
            present = [each for each in members if each.session.client] or members
            chosen[name] = present[self._turns[name] % len(present)]
            self._turns[name] += 1
        return chosen.values()


def _will_delay(session: Session) -> int:
    return int(session.will.get("properties", {}).get("will_delay_interval", 0)) if session.will else 0


def _copy_for(subscription: Subscription, message: Message, is_retained: bool = False) -> Reply:
    fields, options = vars(message), subscription.options
    qos = min(fields.get("qos", 0), options.qos)
    retain = is_retained or (options.retain_as_published and fields.get("retain", False))
    topic, body = fields["topic"], message.body
    copy = Reply.of({"topic": topic, "qos": qos, "retain": retain, "body": body, "has_body": True, "_id": 0})
    given = fields.get("properties")
    if subscription.identifier:
        given = {**(given or {}), "subscription_identifiers": [subscription.identifier]}
    return copy.replace(properties=given, _expires=fields.get("_expires")) if given else copy
