"""Which fields hold secrets, judged by the last words of the name and, for vague names, by the value."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

# Kinds that a client proves itself with. Replay accepts any value for these.
CREDENTIALS = frozenset({"password", "token", "cookie", "user"})

Pair = tuple[str, int, int]  # a field's name, with the start and end of its value
Test = Callable[[str], object]
MAC = re.compile(r"[0-9a-f]{2}([-:_ ]?)(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}", re.I)
EUI64 = re.compile(r"(?:[0-9a-f]{2}[:-]){7}[0-9a-f]{2}|(?:0x)?[0-9a-f]{16}", re.I)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Clients branch on these, and none is anyone's secret.
_NO_VALUE = re.compile(
    r"|0|true|false|null|none|undefined|on|off|yes|no|ok|(?:en|dis)abled|required|success|failed|[*:-]+|\{\{.*\}\}",
    re.I,
)
_ORDINARY = re.compile(
    r"(?!.*[a-z]{18})(?:[a-z_/.:|-]+(?:[v_:-]\d\d?)?|[A-Z_]+|(?:[A-Z]?[a-z]{3,}+)++)|/[a-z][a-z\d/._-]*|\w+://.*"
    r"|\d{4}-?\d\d-?\d\dT.*|[\d.]+(?:x\d+\w{0,4}|[A-Za-z]+)"
)
# Words after a name that leave its meaning as it is: ssid_5g, password_new, tokenStr.
_QUALIFIERS = re.compile(
    r"(?:_(?:str|string|hex|raw|text|plain|value|val|enc|encrypted|b|base|new|old|current|confirm|repeat|list"
    r"|v|e|g|ghz|sta|ap|eth|wifi|wlan|lan|wan|bt|ble|guest))+$"
)


class Meaning(NamedTuple):
    """A field holds this `kind` of secret when its value passes `test`; with no test, always."""

    kind: str
    test: Test | None = None

    def holds(self, value: str) -> bool:
        return not _NO_VALUE.fullmatch(value) and (self.test is None or bool(self.test(value)))


def words_of(name: str) -> str:
    """In lower case, joined by "_", without digits."""
    return "_".join(_WORDS.findall(name)).lower()


def _random(value: str) -> bool:
    if re.fullmatch(r"(?i)[a-z]+\d{0,2}:\d{1,4}|(?:[a-z]+-)?sha-?\d+", value):
        return False  # a component, as in Shelly's "switch:0", or an algorithm
    return len(value) >= 8 and bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~:|-]+|[\w+/=]{20,}", value))


def _token(value: str) -> bool:
    """For names that as often hold a right, a time, a rate or a link."""
    return _random(value) and not _ORDINARY.fullmatch(value)


def _degrees(decimals: int) -> Test:
    form = re.compile(rf"[-+]?\d{{1,3}}[.,]\d{{{decimals},}}")
    return lambda value: form.fullmatch(value) and 0 < abs(float(value.replace(",", "."))) <= 180


def _scaled_degrees(value: str) -> object:
    """Firmware without floats sends degrees times a million or ten."""
    return _degrees(1)(value) or re.fullmatch(r"-?\d{7,10}", value)


# Each row is a name, a kind and perhaps a test of the value.
# The first pattern that matches the end of the name wins. The name is as `words_of` gives it.
_TABLE: list[tuple[Any, ...]] = [
    (
        r"(?:pass_?(?:wor[dt]|wd|phrase|code|key)|pwd|pswd|psk|secret|kennwort|masterauth"
        r"|(?:\b|_|wifi|wlan|admin|mqtt|user|ap|sta|ota|web|http|ftp|login|old|new|require)(?:pass|pw))(?:e?s|_hash)?",
        "password",
    ),
    (r"(?:\b|_)(?:ha|(?:setup|pairing|access|auth|authorization|pin|security)_?code)", "password", r".{4,}"),
    (r"(?:\b|_)(?:pin|otp)", "password", r"\d{4,}"),
    (r"tokens?|credentials?|authorization|bearer|jwt|(?:session|sess|webhook)_?id|csrf|xsrf", "token"),
    (r"(?:\b|snmp_|read_|write_)community", "password"),
    (
        r"(?:api|app|application|access|auth|client|private|secret|local|shared|license|encryption|session"
        r"|network|device|wifi|wpa|wep|user|master|link|bind|aes)_?keys?",
        "token",
    ),
    (r"cookies?", "cookie"),
    (r"(?:\b|_)(?:user|usr|login|e_?mail)|user_?name", "user", r"(?![\d.]+$|/).+"),
    (
        r"bssids?|macs?(?:_?id)?|addr(?:ess(?:es)?)?|ieee|eui",
        "mac",
        lambda value: MAC.fullmatch(value) or EUI64.fullmatch(value),
    ),
    (r"ssids?(?:_name)?|(?:wifi|wi_fi|wlan|network|ap)_?name|(?:wifi|wi_fi|wlan)_?network", "network"),
    (
        r"serial(?:s|_?(?:numbers?|num|no|nr|id))?|(?:\b|_)(?:sn|s_n|ser_?n(?:um|o|r)|imei|imsi|iccid)|unique_?id",
        "serial",
        r"(?!/dev/).+",
    ),
    (
        r"(?:device|dev|bridge|chip|home|hardware|machine|cpu)_?(?:uu|gu)?id|\bu[ds]n|\budid",
        "serial",
        r"(?=.*\d).{6,}",
    ),
    (r"latitude|longitude|(?:\b|_)(?:lat|lon|lng|long)", "coordinate", _scaled_degrees),
    (r"position", "coordinate", _degrees(5)),
    (
        r"(?:\b|_)(?:lt|ln|gps|geo|loc|location|coords?|coordinates?|lat_?lng|latlon)",
        "coordinate",
        _degrees(3),
    ),
    (r"(?:\b|_)(?:key|auth|session|sid|sig|signature|ticket|stok)", "token", _random),
    (r"(?:\b|_)(?:refresh|access|renew|grant|oauth|creds?|tok|tkn|sess|assertion|verifier)", "token", _token),
    (r"(?:\b|_)id", "mac", r"(?i)(?=.*[a-f])[0-9a-f]{12}"),
]


def _meaning(name: str, kind: str, test: Test | str | None = None) -> tuple[re.Pattern[str], Meaning]:
    return re.compile(f"(?:{name})$"), Meaning(
        kind, re.compile(test).fullmatch if isinstance(test, str) else test
    )


_MEANINGS = [_meaning(*row) for row in _TABLE]
# A handshake's nonce, an audio filter, and flags or counts that are named after a secret.
_HARMLESS = re.compile(
    r"web_?socket_key$|allow_credentials$|(?:low|high|band)_pass$|^(?:has|is|use|max|num|show|need|requires?)_"
)


class Fields:
    """The built-in names, with the user's additions and exemptions: names or globs, in any letter case."""

    def __init__(self, add: Iterable[str] = (), exempt: Iterable[str] = ()) -> None:
        self._add = [name.lower() for name in add]
        self._exempt = [name.lower() for name in exempt]
        self._meanings: dict[str, Meaning | None] = {}

    def meaning(self, name: str) -> Meaning | None:
        if name not in self._meanings:
            self._meanings[name] = self._judge(name)
        return self._meanings[name]

    def exempt(self, name: str) -> bool:
        return any(fnmatchcase(name.lower(), glob) for glob in self._exempt)

    def is_credential(self, name: str, value: object) -> bool:
        meaning = self.meaning(name)
        return (
            meaning is not None
            and meaning.kind in CREDENTIALS
            and isinstance(value, str | int)
            and meaning.holds(str(value))
        )

    def _judge(self, name: str) -> Meaning | None:
        if self.exempt(name):
            return Meaning("exempt")
        words = words_of(name)
        found = None
        if not _HARMLESS.search(words):
            # Letter case marks words in JSON, and means nothing in a header.
            forms = {words, words_of(name.lower()), _QUALIFIERS.sub("", words)}
            found = next(
                (meaning for name_end, meaning in _MEANINGS if any(map(name_end.search, forms))), None
            )
        if any(fnmatchcase(name.lower(), glob) for glob in self._add) and (not found or found.test):
            return Meaning("field")
        return found
