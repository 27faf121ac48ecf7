"""Tells a request that only reads from one that may switch something. In doubt, it is a command."""

import re
from urllib.parse import unquote

from ..exchange import Http, header

_WORDS = """on off set turn switch start stop open close lock arm enable clear format update ota flash play next
prev mute up down cmd cmnd command control exec run press push send write save apply pair sleep wake do win
move key dim stb halt kill quit go goto scan test ring buzz beep inc dec add del rm select load seek skip
charge boost dock feed fire""".split()  # noqa: SIM905
# These are commands inside a longer word too.
_STEMS = """toggle reboot restart reset factory unlock disarm disable delete remove erase upgrade pause unmute
trigger identify calibrate login logout logoff shutdown activate keypress launch recall standby resume cancel
restore install pulse blink wakeup wipe increase decrease disconnect reconnect reload""".split()  # noqa: SIM905
_THINGS = "power|light|lamp|led|relay|switch|turn|plug|outlet|socket|fan|pump|all|vol|volume|door|gate|key"
_COMMAND = re.compile(
    rf"(?<![a-z])(?:{'|'.join(_WORDS)})(?![a-z])|{'|'.join(_STEMS)}|(?<![a-z])(?:set(?!tings?|up)|turn|switch(?!es))"
    rf"|(?:{_THINGS})(?:on|off|up|down|open|close)|[=&]"
    # A value in the path: /relay/0/1, /brightness/50.
    r"|/\d+/\d+/?$|(?:bri|brightness|level|vol|volume|speed|pwm|gpio|position|mode|colou?r|power|state)/[\da-f]+/?$"
)
_ACKNOWLEDGEMENT = re.compile(rb"(?i)\W*(?:(?:result|status)\W+)?(?:ok|done|success|ack)?\W*(?:true\W*)?")


def only_reads(exchange: Http) -> bool:
    """A reply that only says "OK" has no fields to compare, and is how firmware answers a command."""
    path, _, query = exchange.target.partition("?")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(path)).lower()
    body = exchange.body.strip()
    is_acknowledged = (
        len(body) < 40 and body not in (b"[]", b"{}", b"true") and _ACKNOWLEDGEMENT.fullmatch(body)
    )
    return exchange.method.upper() == "GET" and not (
        query
        or exchange.request_body
        or header(exchange.request_headers, "x-http-method-override")
        or header(exchange.request_headers, "soapaction")
        or _COMMAND.search(words)
        or (is_acknowledged and exchange.raw is None and exchange.status != 304)
    )
