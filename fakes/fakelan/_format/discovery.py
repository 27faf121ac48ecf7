"""Turns the `mdns` and `ssdp` sections into what answers a search."""

import re

from .._codecs import ssdp
from .._engine.match import Matcher
from .._engine.reply import Reply
from .._engine.rule import Rule, Step
from .._engine.scope import Scope
from .._engine.template import Compiler
from . import sections
from .document import Place
from .fixture import Service
from .replies import HeaderLines
from .steps import NAMES_AT_START
from .when import when_conditions

_SERVICE_TYPE = re.compile(r"([^.]{1,63}\._sub\.)?_[^.]{1,62}\._(tcp|udp)\.local")


def mdns_service(section: sections.Service, at: Place) -> Service:
    kind = section.type.removesuffix(".").removesuffix(".local") + ".local"
    if not _SERVICE_TYPE.fullmatch(kind):
        raise (at / "type").error(f"expected a service type such as _http._tcp, got {section.type!r}")
    with at:
        compiler = Compiler(NAMES_AT_START)
        txt = {key: compiler.value(value) for key, value in section.txt.items()}
        return Service(kind, compiler.text(section.name or "{{ device.name }}"), txt, section.port, at)


def ssdp_rule(section: sections.Ssdp, at: Place) -> Rule:
    with at:
        compiler = Compiler()
        udn, location = compiler.text(section.udn), compiler.text(section.location)
        headers = HeaderLines(section.headers, compiler)

    def answer(scope: Scope) -> list[Reply]:
        url = location(scope)
        if "://" not in url:
            url = f"{scope['device']['url']}/{url.lstrip('/')}"
        return ssdp.answers(scope["request"], udn(scope), url, section.types, headers(scope))

    return Rule(Matcher(when_conditions(None, "ssdp", at)), [Step(handler=answer)], at)
