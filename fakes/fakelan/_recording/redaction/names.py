"""What a field's name says of its value. The last words of the name count."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from .forms import BYTE_LIST, DATE, EUI64, LINK, MAC, is_key, is_random

# Kinds that a client proves itself with. Replay accepts any value for these.
CREDENTIALS = frozenset({"password", "token", "cookie", "user"})
# Kinds that are no secret: the user's exemptions, numbers that look like an address, and hashes and ids.
HARMLESS = frozenset({"exempt", "version", "public"})

# What stands for a name where text has none: it is a mapping's key, or is itself a name or a heading.
KEY, LABEL = "<id>", "<name>"

Test = Callable[[str], object]
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Clients branch on these, and none is anyone's secret.
_NO_VALUE = re.compile(
    r"(?i)[\W_]*|[0\W]+|-1|true|false|null|none|n/a|undefined|unknown|on|off|yes|no|ok|(?:en|dis)abled|required"
    r"|success|failed|include|omit|same-origin|\{\{.*\}\}"
)


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name, in lower case and without digits."""
    return tuple(word.lower() for word in _WORD.findall(name))


class Meaning(NamedTuple):
    """A field holds this `kind` of value when the value passes `test`; with no test, always."""

    kind: str
    test: Test | None = None

    def holds(self, value: str) -> bool:
        return (self.test is None or bool(self.test(value))) and not _NO_VALUE.fullmatch(value)


def _like(form: str) -> Test:
    return re.compile(form, re.S).fullmatch


def _no_link(value: str) -> bool:
    return not LINK.fullmatch(value)


def _person(value: str) -> bool:
    return not (
        re.fullmatch(r"[\d.]{1,7}|\d{10}|\d{13}", value) or LINK.fullmatch(value) or DATE.fullmatch(value)
    )


def _network(value: str) -> bool:
    return not re.fullmatch(r"(?i)(?:[vw]?lan|wan|eth)\d*|default", value)


def _hardware(value: str) -> object:
    return MAC.fullmatch(value) or EUI64.fullmatch(value) or BYTE_LIST.fullmatch(value)


def _key(value: str) -> object:
    """Whether this looks made by a machine, or by a person who was asked for a password."""
    chosen = re.fullmatch(r"(?=.*[A-Za-z])(?=.*(?:\d\d|[!#$%]))[A-Za-z\d!#$%@]{8,64}|[02-9]\d{7,}", value)
    return chosen or is_random(value) or (BYTE_LIST.fullmatch(value) and value.count(",") >= 15)


def _degrees(decimals: int) -> Test:
    """One to three numbers: a position may have a height."""
    return _like(rf"\W{{0,2}}\d{{1,3}}[.,]\d{{{decimals},}}(?:[,;/\s]+[-+]?[\d.]+){{0,2}}\W?")


_STREET = _like(r"(?=.*\d)(?=.*[^\W\d]{3})(?=.* )[^:=<{]{8,200}")

# The ends of names, with what they mean. An end of seven letters or more, or one after *, may be joined to
# the word before it, as in "adminpassword". The longest end wins, and its rows are tried in order.
_TABLE: list[tuple[str, Meaning]] = [
    (
        "password passwort *passwd passphrase passcode passkey *pwd *pswd *psk *secret kennwort masterauth pass pw"
        " wifipass wlanpass adminpass mqttpass userpass appass stapass otapass webpass loginpass oldpass newpass"
        " requirepass adminpw mqttpw userpw wifipw passwordhash passhash snmpcommunity community",
        Meaning("password"),
    ),
    (
        "ha setupcode pairingcode accesscode authcode authorizationcode pincode securitycode setuppayload"
        " setupuri installcode verificationcode recoverycode backupcode",
        Meaning("password", _like(r".{4,}")),
    ),
    ("pin otp puk", Meaning("password", _like(r"\d{4,}"))),
    (
        "*token credential authorization bearer *jwt sessionid *sessid webhookid *csrf *xsrf *apikey *appkey"
        " applicationkey accesskey authkey clientkey privatekey secretkey localkey sharedkey licensekey"
        " encryptionkey sessionkey networkkey devicekey wifikey wlankey wpakey wepkey userkey masterkey linkkey"
        " bindkey aeskey",
        Meaning("token", lambda value: _no_link(value) and not re.fullmatch(r"\d{1,3}", value)),
    ),
    ("*key auth session sid sig signature ticket stok", Meaning("token", _key)),
    (
        "refresh access renew grant oauth cred tok tkn sess sec assertion verifier whitelist tokenid tokenuuid"
        " rtspalias",
        Meaning("token", is_random),
    ),
    ("*cookie", Meaning("cookie")),
    (
        "user usr login mail *email emailaddress username loginname accountname",
        Meaning("user", _person),
    ),
    ("bssid *mac macid macaddr macaddress *addr address ieee eui", Meaning("mac", _hardware)),
    ("*mac macaddr macaddress", Meaning("serial", _like(r"(?i)[\da-f]{9,20}"))),
    ("id", Meaning("mac", _like(r"(?i)(?=.*[a-f])[0-9a-f]{12}"))),
    (
        "*ssid ssidname wifiname wlanname networkname apname wifinetwork wlannetwork",
        Meaning("network", _network),
    ),
    (
        "*serial serialnumber serialnum serialno serialnr serialid sn sernum serno sernr imei imsi iccid shortid",
        Meaning("serial", _like(r"(?!/dev/|COM\d).{2,}")),
    ),
    (
        "uniqueid deviceid devid bridgeid chipid homeid hardwareid machineid cpuid deviceuuid deviceguid udn usn"
        " udid householdid advertisingid extpanid extendedpanid",
        Meaning("id", _like(r"(?=.*\d).{6,}")),
    ),
    # Firmware without floats sends degrees times 10,000 or more.
    (
        "latitude longitude lat lon lng long",
        Meaning("coordinate", _like(r"(?:[NSEW] ?)?[-+]?(?:\d{4,10}|\d{1,5}[.,°].{1,99})")),
    ),
    (
        "lt ln ll gps geo loc location coord coordinate latlng latlon latlong",
        Meaning("coordinate", _degrees(3)),
    ),
    ("position center point", Meaning("coordinate", _like(r"(?:-?\d{1,3}\.\d{5,}[,\s]*){2}[-\d.]*"))),
    ("*addr address addressline location", Meaning("personal", _STREET)),
    ("street streetname streetaddress housenumber city postcode postalcode zipcode", Meaning("personal")),
    ("zip phone phonenumber mobile msisdn", Meaning("personal", _like(r"[-+\d ()]{5,}"))),
    (
        "version firmware software kernel bootloader revision ver vers rev build release oid fw sw hw fwver swver"
        " hwver appver apiver osver fwrev swrev hwrev useragent",
        Meaning("version", _no_link),
    ),
    (
        "id uid *uuid *guid rid *hash checksum md sha crc digest etag match commit blob fingerprint thumbprint"
        " integrity publickey pubkey cert certificate socketkey accept nonce challenge salt boundary trace"
        " image icon thumbnail file filename path name model class payload command cmd packet frame raw ir"
        " realm *processid *classid *accessid *addressid"
        " lowpass highpass bandpass allowcredential profiletoken sourcetoken configurationtoken presettoken",
        Meaning("public"),
    ),
]
_ENDS: dict[str, list[Meaning]] = {}
for _ends, _meaning in _TABLE:
    for _end in _ends.split():
        _ENDS.setdefault(_end.lstrip("*"), []).append(_meaning)
_JOINED = {end.lstrip("*") for ends, _ in _TABLE for end in ends.split() if len(end) >= 7 or end[0] == "*"}

# Last words that leave a name's meaning as it is: ssid_5g, password_new, tokenStr.
_QUALIFIERS = vocabulary(
    "str string hex text plain value val enc encrypted b base new old current confirm repeat list"
    " v e i g ghz sta ap eth wifi wlan lan wan bt ble guest deg degrees"
)
# First words of a flag or a count that is named after a secret.
_COUNTS = vocabulary("has is use max min num total show hide need require requires")
# Members that hold what their group is named for, and members that only describe it.
_HOLDERS = vocabulary("value val data text string content current new old default item")
_ABOUT = vocabulary("type scheme mode method algorithm status state path url")
_VERSIONS = vocabulary("version firmware software fw sw ver")
_PLACES = vocabulary(
    "ip ipv ipaddr addr address host server url gateway gw dns ntp wan peer remote src dst from to"
)
_SMALL_NUMBERS = re.compile(r"(?:1?\d\.){3}\d+")
_RANDOM = Meaning("key", is_key)


def is_version(name: str, value: str) -> bool:
    """Whether these are four numbers too small to be taken for an address, in a field that is not named for one."""
    return bool(_SMALL_NUMBERS.fullmatch(value) and name and _PLACES.isdisjoint(words_of(name)))


def _by_name(name: str) -> list[Meaning]:
    words = list(words_of(name)[-6:])
    if len(words) > 1 and words[0] in _COUNTS:
        return []
    is_about_version = not _VERSIONS.isdisjoint(words) and _PLACES.isdisjoint(words)
    while words:
        joined = "".join(words)
        starts = {len("".join(words[:count])) for count in range(len(words))}
        for start in range(max(0, len(joined) - 24), len(joined)):
            for end in (joined[start:], joined[start:].removesuffix("s"), joined[start:].removesuffix("es")):
                if end in _ENDS and (start in starts or (end in _JOINED and start > max(starts))):
                    return _ENDS[end]
        if words.pop() not in _QUALIFIERS:
            break
    return _ENDS["version"] if is_about_version else []


def _by_group(group: str, name: str) -> list[Meaning]:
    """The meanings of a member whose own name says too little, as in `"wifi": {"name": ...}`."""
    outer = [each for each in _by_name(group) if each.kind not in HARMLESS]
    kind, name = outer[0].kind if outer else "", name.lower()
    # An operator of the device format holds its field's value, unless it only describes that value.
    if name in _HOLDERS or (name.startswith("$") and name not in ("$size", "$type", "$before", "$after")):
        return outer
    if kind == "coordinate" and name in ("x", "y"):
        return [Meaning(kind, _degrees(5))]
    if name in ("name", "key", "id", "number", "code") and (group, name) != ("network", "name"):
        both = _by_name(f"{group.removesuffix('s') if kind in ('network', 'user') else group} {name}")
        if both != _by_name(name):
            return both
    if kind in ("password", "token") and name not in _ABOUT and not _by_name(name):
        return outer if group.lower().endswith(("credentials", "secrets")) else [Meaning(kind, is_random)]
    return []


class Fields:
    """The built-in names, with the user's additions and exemptions: names or globs, in any letter case."""

    def __init__(self, add: Iterable[str] = (), exempt: Iterable[str] = ()) -> None:
        self._globs = [("exempt", each.lower()) for each in exempt] + [
            ("field", each.lower()) for each in add
        ]
        self._meanings: dict[tuple[str, str], list[Meaning]] = {}

    def chosen(self, name: str) -> str:
        """The kind "exempt" or "field" if the user named this field, and so all that is inside it."""
        is_given = name not in ("", KEY, LABEL)
        return next((kind for kind, glob in self._globs if is_given and fnmatchcase(name.lower(), glob)), "")

    def meanings(self, name: str, group: str = "") -> list[Meaning]:
        """What the field may hold, in the order to try. `group` is the name of the field around it."""
        if (found := self._meanings.get((name, group))) is None:
            found = [*(_by_group(group, name) if group else ()), *_by_name(name)]
            if chosen := self.chosen(name) or self.chosen(group):
                # A secret that the user names too keeps its kind, and so its kind's stand-in.
                found = [each for each in found if chosen == "field" and each.kind not in HARMLESS]
                found.append(Meaning(chosen))
            found = self._meanings[name, group] = [*found, _RANDOM]
        return found

    def kind(self, name: str, value: str, group: str = "") -> str:
        """What this value is, or "" if neither its name nor its randomness says."""
        for meaning in self.meanings(name, group):
            if meaning.holds(value):
                return meaning.kind
        return ""

    def announces(self, name: str) -> str:
        """The kind of *secret that this name leads one to expect, or ""."""
        if (first := self.meanings(name)[0]) is _RANDOM:
            return ""
        is_id = first.kind == "mac" and words_of(name)[-1] in ("id", "ids")
        return "" if first.kind in ("version", "public") or is_id else first.kind

    def is_credential(self, name: str, value: object) -> bool:
        return isinstance(value, str | int) and self.kind(name, str(value)) in CREDENTIALS
