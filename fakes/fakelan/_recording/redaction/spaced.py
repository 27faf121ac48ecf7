"""Pairs a name with the value after white space, as in config files and commands, and not as in prose."""

import re
from collections.abc import Iterator

from .layers import text
from .names import Fields, Pair

# After an option, the value may also be the next string of a JSON list.
_NAME = re.compile(
    rb"""(?<![^\s"'`>])(?P<option>--?)?(?P<name>[A-Za-z][\w.-]{1,60}+(?: (?i:number|key|name)\b)?+)"""
    rb"""(?:(?:[ \t]|\\\n)++|(?(option)",\s*+(?=")|(?!)))"""
)
# What follows a quote that closes a string or an attribute, in JSON, markup or a script.
_AFTER_STRING = (
    rb"""\s*+(?:[}\]](?![^\s,}\]])|[,:][\s\[{]*+(?:"|[\w.-]*+\s*+[,}\]])|/>|>\s*+<)| \+ | [\w:-]++=["']"""
)
# Before a password, routers put a digit for how it is encoded.
_VALUE = re.compile(
    rb"""(?:[05789] (?=\S))?(?:(\\?"|\\?')(?!%b)"""
    rb"""(?P<quoted>(?:\\["\\]|(?!\\["\\]|"(?:%b)|</[\w:-]++>)[^\r\n]){1,2000}?)"""
    rb"""\1(?!\w|\s?:)|(?P<bare>(?![-=:(\[])(?:[^\s"'`<>\\,;&]|[,;'](?=\w)|&(?!\w+=))++))"""
    % (_AFTER_STRING, _AFTER_STRING)
)
_IN_ATTRIBUTE = re.compile(
    rb"""<[\w:-]++(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'))*\s++[\w:-]++=(["'])(?:(?!\1)[^<])*+\Z"""
)
_TAB_AND_HEADING = re.compile(rb"\t(?:[A-Za-z_ ()-]+(?:[\r\n]|\Z)|[^\t\n]*\t)")
_LINE_REST = re.compile(rb"[^\r\n]{0,300}?(?=[ \t;]*(?:[ \t]#|[\r\n]|\Z|</[\w:-]+>|<br\b|\]\]>))")
_COMMAND_STRING = re.compile(r'.*": ?"([a-z -]*)')
_OUTCOME = re.compile(r'(?i)(?:error|message|msg|status|result|reason|detail|description)": ?"[^"]*$')
_STRING_REST = re.compile(rb'(?:[^"\\\r\n]|\\.){0,300}+(?=")')
_SETTING = re.compile(r"[\w./@ \t-]*")
_SENTENCE = re.compile(r"[A-Z][a-z]+(?:(?: [A-Z][a-z]+)+|(?: [a-z]+){2,})|.* [a-z]+[.:?](?: .*)?")
_NOT_A_WORD = re.compile(rb"(?=.*\d)(?![\d.-]{1,7}$|\d+-?[a-z]+$|.*/\D*$)[^=(]{6,}=*")
_PROSE = frozenset(
    """a an and are as at be by can cannot for from has have if in is it must no not of or please should that the
    this to was when will with you your accepted added authentication bad changed created deleted denied empty
    error exists expired expires failure field flag found here incorrect instead interface invalid length list
    mismatch missing needed option page policy protected refreshed rejected removed reset revoked saved settings
    strength successful too unknown updated valid wrong""".split()  # noqa: SIM905
)


def spaced(data: bytes, fields: Fields) -> Iterator[Pair]:
    """A value counts after an option, in a line that reads as a setting, or where it can't be a word."""
    for name in _NAME.finditer(data):
        meaning = fields.meaning(field := name["name"].decode())
        if not meaning or not (value := _VALUE.match(data, name.end())):
            continue
        start, end = value.span("quoted" if value["quoted"] else "bare")
        if text(data[start:end]).lower() in _PROSE or not re.search(rb"[\w\x80-\xff]", data[start:end]):
            continue
        if name["option"]:
            end = start if data[start] == ord("-") else end
        elif setting_end := _setting_end(data, name, value, meaning.kind):
            end = end if value["quoted"] else setting_end
        else:
            word = data[start:end].rstrip(b".)")
            end = start + len(word) if _NOT_A_WORD.fullmatch(word) else start
        if attribute := _IN_ATTRIBUTE.search(data, max(0, name.start() - 1000), name.start()):
            closing = data.find(attribute[1], name.start(), end)
            end = end if closing < 0 else closing
        if start < end:
            yield field, start, end


def _setting_end(data: bytes, name: re.Match[bytes], value: re.Match[bytes], kind: str) -> int | None:
    """Where the value ends, unless its line reads as prose or as a table's headings."""
    field, rest = name["name"].decode(), _LINE_REST.match(data, value.end())
    before = text(data[max(0, name.start() - 200) : name.start()]).rpartition("\n")[2]
    if not before and _TAB_AND_HEADING.match(data, name.end("name")):
        return None
    may_be_command = kind == "password" and field.islower() and not _OUTCOME.search(before)
    if may_be_command and (command := _COMMAND_STRING.fullmatch(before)):
        before, rest = command[1], _STRING_REST.match(data, value.end())
    if not rest:
        return None
    # OpenWrt starts each setting with "option", and an event stream each line with "data:".
    before, after = re.sub(r"^\s*(?:option|data:)?\s*", "", before), text(rest[0])
    is_word = value[0].rstrip(b".:?").isalpha()
    # Alone on its line, such a value may hold spaces and signs.
    takes_line = not before and kind in ("password", "network")
    if takes_line and not is_word and field.islower():
        return rest.end()
    if is_word and (kind in ("cookie", "serial") or (field.istitle() and kind != "password")):
        return None
    is_prose = (
        before[:1].isupper()
        or _SENTENCE.fullmatch(f"{field} {text(value[0])}{after}")
        or not _SETTING.fullmatch(before + after)
        or not _PROSE.isdisjoint(f"{before} {after}".lower().split())
    )
    return None if is_prose else rest.end() if takes_line else value.end()
