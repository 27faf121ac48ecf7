"""What a recorded message must be matched on, and which of its parts a reply echoes.

Everything must be equal, except what a correct client changes from run to run: request ids, credentials,
timestamps, nonces and its own address.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

import msgspec

from ..._engine.data import decode, encode, get
from ..._engine.parts import parse_fields
from ..address import HOST, TEMPLATES
from ..exchange import CapturedMessage
from ..redaction.finder import Finder
from ..redaction.forms import is_random
from ..redaction.layers import text
from ..redaction.syntax import syntax_of, values
from ..spacing import indent_of
from .builder import FolderBuilder, Rank, parsed, utf8
from .interaction import Interaction, Spec

Keys = tuple[str, ...]  # a path in JSON
Ids = dict[Keys, Any]

_ID = re.compile(r"(?i)(?:req(?:uest)?|msg|message|correlation|transaction|call|rpc)[_-]?id|seq(?:uence)?")
_VERBS = ("method", "cmd", "command", "action", "type", "op")
_CLIENTS = re.compile(r"(?i)c?nonce|(?:phone|client|source|callback)_?(?:ip|mac|id|url)")
_NONCES = re.compile(
    r"(?i)(?:nonce|challenge|salt|random|rand|seed|(?:public|pub)_?key|(?:terminal|client)_?uuid|^iv|^state)\d?$"
)
_CLOCKS = re.compile(r"(?i)_|t|ts|time|timestamp|now|created|nocache|cachebust(?:er)?|cb|r|rand(?:om)?")
_MOMENT = re.compile(r"1\d{9}(?:\d{3})?(?:\.\d+)?|0\.\d{8,}|\d{4}-\d\d-\d\dT[\d:.]+Z")
_LOCAL_URL = re.compile(r"://(?:127\.0\.0\.1|localhost):\d")  # a server of the client's own, on a free port
_FORM = re.compile(r"[\w.%\[\]-]+=[^&\s]*(?:&[\w.%\[\]-]+(?:=[^&\s]*)?)*")


def verb(document: Any) -> str:
    """What a JSON message calls itself."""
    names = (document.get(key) for key in _VERBS) if isinstance(document, dict) else ()
    return next((name for name in names if isinstance(name, str)), "")


def request_ids(document: Any, plain_id: bool = True) -> Ids:
    """Request ids by path, down to a header mapping. A plain "id" may name a thing instead."""
    found: Ids = {}
    if isinstance(document, list) and all(isinstance(each, dict) and "jsonrpc" in each for each in document):
        return {(str(number), "id"): each["id"] for number, each in enumerate(document) if "id" in each}
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, dict) and key.lower() in ("header", "headers", "meta"):
            found |= {(key, *path): each for path, each in request_ids(value).items()}
        elif type(value) in (str, int) and (_ID.fullmatch(key) or (plain_id and _is_plain_id(key, value))):
            found[key,] = value
    return found


def _is_plain_id(key: str, value: Any) -> bool:
    return key == "id" or (key == "tag" and type(value) is int)  # as in Transmission's RPC


def echoes(interaction: Interaction | None, reply: Any) -> dict[Keys, str]:
    """The paths in a reply that repeat a part of its request, each with the expression for that part."""
    if not interaction:
        return {}
    request, sets = interaction.document, {}
    for path, value in request_ids(reply).items() if interaction.ids else ():
        source = next(
            (at for at, each in interaction.ids.items() if at[-1] == path[-1] and each == value), None
        )
        if source:
            sets[path] = request_field(source)
    if isinstance(reply, dict) and verb(request) and "src" in request and reply.get("dst") == request["src"]:
        sets["dst",] = request_field(("src",))
    return sets


def with_values(body: bytes, sets: dict[Keys, str]) -> Spec:
    """The body and `set` of a reply. Values that are set are stored as null, so that repeats collapse."""
    if not sets:
        return {"body": body}
    reply = decode(body)
    for path in sets:
        get(reply, path[:-1])[path[-1]] = None
    templates = {".".join(path): f"{{{{ {expression} }}}}" for path, expression in sets.items()}
    spacing = {} if (indent := indent_of(body)) is None else {"indent": indent}
    return {"body": msgspec.json.format(encode(reply)) + b"\n", "set": templates, **spacing}


def path_to_host(value: Any, host: str) -> str:
    """The path in a JSON value at which a client gives this host as its own, such as ".params.ip", or ""."""
    for key, item in value.items() if isinstance(value, dict) else ():
        if key.isidentifier() and ((rest := path_to_host(item, host)) or item in (host, HOST)):
            return f".{key}{rest}"
    return ""


def request_field(path: Keys) -> str:
    """The template expression for this path in a request's JSON."""
    return "request.json" + "".join(map(_lookup, path))


def _lookup(step: str) -> str:
    return f".{step}" if step.isidentifier() else f"[{step if step.isdigit() else repr(step)}]"


def varies(name: str, value: Any, builder: FolderBuilder) -> bool:
    """Whether a correct client may send another value in this field on replay."""
    if isinstance(value, dict):
        return name == "auth"
    if isinstance(value, list):
        return False
    spelled = str(value)
    # A test goes on sending its own network's name or its position, and never learns the stand-in.
    is_setting = builder.redacted and builder.fields.kind(name, spelled) in ("network", "coordinate")
    return bool(
        builder.fields.is_credential(name, value)
        or is_setting
        or spelled in builder.credentials
        or any(marker in spelled for marker in (*TEMPLATES, *builder.callbacks))
        or _LOCAL_URL.search(spelled)
        or _CLIENTS.fullmatch(name)
        or _is_fresh(name, spelled)
    )


def _is_fresh(name: str, value: str) -> bool:
    """Whether this is a nonce or the time of sending."""
    if _NONCES.search(name):
        return is_random(value) or (value.isdigit() and len(value) >= 6)
    return bool(_CLOCKS.fullmatch(name) and _MOMENT.fullmatch(value))


def pattern(
    value: Any, builder: FolderBuilder, loose: Container[Keys] = (), path: Keys = ()
) -> tuple[Any, bool]:
    """The pattern for a JSON value, and whether that is exact. At a `loose` path, any value will do."""
    if path in loose or (path and varies(path[-1], value, builder)):
        return {"$present": True}, False
    if not isinstance(value, dict | list):
        return value, True
    items = value.items() if isinstance(value, dict) else enumerate(value)
    parts = {key: pattern(item, builder, loose, (*path, str(key))) for key, item in items}
    if all(is_exact for _, is_exact in parts.values()):
        return {"$exact": value}, True
    patterns = {key: part for key, (part, _) in parts.items()}
    return (patterns if isinstance(value, dict) else list(patterns.values())), False


def sizes(matcher: Any, source: str) -> Iterator[str]:
    """A mapping that is not matched exactly allows more keys. These conditions forbid them."""
    if isinstance(matcher, list):
        for number, each in enumerate(matcher):
            yield from sizes(each, f"{source}[{number}]")
    elif isinstance(matcher, dict) and matcher.keys() not in ({"$exact"}, {"$present"}, {"$regex"}):
        yield f"{source} | length == {len(matcher)}"
        for key, each in matcher.items():
            yield from sizes(each, f"{source}[{key!r}]")


def body_when(data: bytes, interaction: Interaction, builder: FolderBuilder, media_type: str = "") -> Spec:
    """The conditions on a body or a frame. Raises the interaction's rank by how specific they are."""
    document, loose = interaction.document, dict(interaction.ids)
    if document is not None:
        if verb(document) and "src" in document:
            # JSON-RPC as Shelly has it: a client names itself, and the device only once it has heard from it.
            document, loose["src",] = {k: v for k, v in document.items() if k != "dst"}, None
        matcher, is_exact = pattern(document, builder, loose)
        if is_call := not is_exact and isinstance(matcher, dict) and "method" in matcher:
            matcher = {**matcher, "params": matcher.get("params", {"$present": False})}
        interaction.rank += Rank.EXACT_BODY if is_exact else len(encode(matcher))
        limits = [] if is_exact else list(sizes(matcher, "request.json"))
        if limits and is_call:
            del limits[0]  # a call's envelope gains fields, such as "auth" and "dst", as a connection goes on
        return {"json": matcher, **({"if": " and ".join(limits)} if limits else {})}
    source = utf8(data)
    if source is None or "\0" in source:
        interaction.rank += Rank.EXACT_BODY
        return {"bytes": data.hex()}
    if "urlencoded" in media_type and _FORM.fullmatch(source):
        form, is_exact = pattern(parse_fields(source), builder)
        interaction.rank += Rank.EXACT_BODY if is_exact else len(form)
        return {"form": form, **({} if is_exact else {"if": f"request.form | length == {len(form)}"})}
    holes = [
        text(data[f.start : f.end])
        for f in Finder(builder.fields).find(data)
        if varies(f.field, f.value, builder)
    ]
    named = values(data, syntax_of(data), builder.fields, False)
    holes += [text(data[v.start : v.end]) for v in named if _is_fresh(v.name, v.read(data))]
    holes += [marker for marker in (*TEMPLATES, *builder.callbacks) if marker in source]
    holes += re.findall(r'boundary="?([^";]+)', media_type)
    if not holes:
        interaction.rank += Rank.EXACT_BODY
        return {"text": source}
    interaction.rank += 1
    # Only where the value stands by itself: a password of "1" is not every 1.
    gaps = "|".join(rf"(?<!\w){re.escape(hole)}(?!\w)" for hole in sorted(set(holes), key=len, reverse=True))
    return {"text": {"$regex": r"\A" + r"[^\r\n]*?".join(map(re.escape, re.split(gaps, source))) + r"\Z"}}


def new_interaction(request: CapturedMessage, name: str, plain_id: bool = False) -> Interaction:
    """An interaction whose `when` is still to be set."""
    document = parsed(request.body)
    found = request_ids(document, plain_id or (isinstance(document, dict) and "method" in document))
    return Interaction(request.time, None, f"{name}-{verb(document)}", request, document=document, ids=found)
