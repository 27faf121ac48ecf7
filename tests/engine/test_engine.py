"""The engine by itself: messages in, effects out, with a made-up protocol and no socket."""

import pytest

from fakelan import Reply, TestClock
from fakelan._engine.dialect import Dialect
from fakelan._engine.effects import End, Wait
from fakelan._engine.engine import Engine
from fakelan._engine.faults import ActiveFault, plan_fault
from fakelan._engine.index import Index
from fakelan._engine.journal import Log
from fakelan._engine.match import Equal, Matcher
from fakelan._engine.message import Message
from fakelan._engine.misbehaviour import STREAM_FAULTS
from fakelan._engine.peer import Peer, Refused
from fakelan._engine.rule import Endpoint, Layer, Push, Rule, Step, Watch, Write
from fakelan._engine.rules import Rules
from fakelan._engine.template import Compiler, Fixed


class Morse(Dialect):
    name = "morse"
    faults = STREAM_FAULTS

    def fallback(self, request, text):
        return [Reply(text="?")]

    def failure(self, request, text):
        return [Reply(text="!")]


class Line(Peer):
    dialect, protocol, address = Morse(), "morse", "the other end"

    def encode(self, reply, request):
        return (reply.body,)


def refuse(address):
    raise Refused(address)


def engine_with(*rules, watches=(), state=None):
    engine, index = Engine("key", TestClock(), Log(), refuse, None), Index()
    for order, each in enumerate(rules):
        each.order = order
        index.add(each)
    engine.rules = Rules(Layer(list(rules), watches=list(watches)), index)
    engine.boot(state or {})
    return engine


def says(template):
    render = Compiler({"state", "request", "change"}).text(template)
    return lambda scope: Reply(text=render(scope))


def sets(name, template):
    return Write(Fixed((name,)), Compiler().value(template))


def rule(verb, *steps, times=None):
    return Rule(Matcher([Equal(("verb",), verb)]), list(steps), f"the rule for {verb}", times)


def ask(engine, verb, peer=None, **fields):
    return [list(effects) for _, effects in engine.receive(Message(verb=verb, **fields), peer or Line())]


def test_the_first_rule_whose_fields_fit_answers():
    engine = engine_with(
        rule("a", Step([says("1")])), rule("b", Step([says("2")])), rule("b", Step([says("3")]))
    )
    assert ask(engine, "b") == [[b"2"]]
    [entry] = engine.log.entries
    assert (entry.protocol, entry.rule, entry.summary()) == ("morse", "the rule for b", "verb=b -> 2")


def test_a_rule_writes_before_it_replies():
    engine = engine_with(rule("set", Step([says("{{ state.n }}")], writes=[sets("n", "{{ request.to }}")])))
    assert ask(engine, "set", to=[1, 2]) == [[b"[1,2]"]]
    assert engine.state == {"n": [1, 2]}


def test_a_miss_gets_the_dialects_fallback_and_names_the_closest_rule():
    engine = engine_with(rule("start", Step()), rule("stop", Step()))
    assert ask(engine, "stap") == [[b"?"]]
    [entry] = engine.log.problems
    assert entry.problem.closest == "the rule for stop"
    assert entry.problem.differences == [("verb", '"stop"', '"stap"')]


def test_a_message_without_the_field_is_a_miss():
    engine = engine_with(rule("start", Step()))
    engine.receive(Message(b"x"), Line())
    assert engine.log.problems[0].problem.differences == [("verb", '"start"', "nothing")]


def test_a_rule_that_fails_changes_nothing_and_gets_the_dialects_failure():
    engine = engine_with(rule("a", Step([says("{{ state.no }}")], writes=[sets("n", 2)])), state={"n": 1})
    assert ask(engine, "a") == [[b"!"]]
    assert engine.state == {"n": 1}
    assert "state has no 'no'" in str(engine.log.problems[0].problem)


def test_steps_follow_each_other_until_the_rule_is_used_up():
    engine = engine_with(rule("a", Step([says("1")]), Step([says("2")]), times=3))
    assert [ask(engine, "a")[0][0] for _ in range(4)] == [b"1", b"2", b"2", b"?"]


def test_a_change_is_pushed_to_subscribers_after_the_reply():
    tell = Rule(Matcher([]), [Step(pushes=[Push(Fixed(None), says("{{ change.value }}"), to_all=True)])], "")
    change = rule("set", Step([says("ok")], writes=[sets("n", 5)]))
    engine, listener, caller = engine_with(change, watches=[Watch(("n",), tell, True)]), Line(), Line()
    listener.endpoint, listener.opening = Endpoint("morse"), Message(protocol="morse", kind="connect")
    engine.connect(listener)
    sent = engine.receive(Message(verb="set"), caller)
    assert [(peer, list(effects)) for peer, effects in sent] == [(caller, [b"ok"]), (listener, [b"5"])]


def test_a_push_that_may_not_go_there_is_noted_and_not_sent():
    engine = engine_with(rule("a", Step(pushes=[Push(Fixed("x://far"), says("hi"))])))
    assert ask(engine, "a") == [[]]
    assert engine.log.entries[0].note == "not sent: x://far"


def test_a_replys_delay_is_an_effect():
    engine = engine_with(rule("a", Step([lambda scope: Reply(text="late", delay=3)])))
    assert ask(engine, "a") == [[Wait(3), b"late"]]


@pytest.mark.parametrize(
    ("faults", "effects"),
    [
        ({"truncate": {"bytes": 2}}, [b"he", End.CLOSE]),
        ({"reset": {}, "delay": {"seconds": 2}}, [Wait(2), End.RESET]),
        ({"drip": {"bytes": 3}}, [Wait(1, paced=True), b"hel", Wait(1, paced=True), b"lo"]),
    ],
)
def test_faults_change_the_effects_but_not_the_journal(faults, effects):
    engine = engine_with(rule("a", Step([says("hello")])))
    for kind, options in faults.items():
        engine.faults.append(ActiveFault(plan_fault(kind, [Morse()], ["morse"], None, options), "seed"))
    assert ask(engine, "a") == [effects]
    assert engine.log.entries[0].reply.text == "hello"
    assert sorted(engine.log.entries[0].faults) == sorted(faults)
