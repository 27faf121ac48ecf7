"""Adds calls to a template's source where MiniJinja has no hook of its own. `jinja.py` defines what they call.

MiniJinja's fuel counts steps, but not the size of a list that is repeated or built from itself. Its lookups tell
40000 from "40000", and it gives Python 21 for 21.0. A call repeats some of the source as it was written, which
is safe because an expression changes nothing. The source must already have compiled.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}|(?P<tag>\{[{%][-+]?)", re.DOTALL
)
_CLOSING = re.compile(r"\s*[-+]?[}%]\}|\s*\Z")
_TOKEN = re.compile(
    r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<!\.)\d[\d_]*(?:\.\d+)?[eE][-+]\d+|(?<!\.)\d[\d_]*\.\d\w*"""
    r"|\w+|\*\*|//|[<>=!]=|\S)",
    re.DOTALL,
)
_TIGHT = {"*", "/", "//", "%", "**"}  # the operators within a product
_LOOSE = {*"+-~,:=<>", "==", "!=", "<=", ">=", "and", "or", "not", "in", "if", "else", "recursive"}
_PADDING_METHODS = {".center", ".ljust", ".rjust", ".zfill", ".expandtabs"}  # only bytes have them
_PYTHON_FILTERS = {"merge", "pick", "omit", "base64", "sha256"}


class _Part(NamedTuple):
    """A token, or a pair of brackets with the parts `inside`. `word` is the token or the opening bracket."""

    space: str
    word: str
    inside: "list[_Part]" = []
    end: str = ""


def _read(source: str, at: int, is_nested: bool = False) -> tuple[list[_Part], int]:
    """The parts up to a closing bracket or the end of the tag, and where that is."""
    parts = []
    while (is_nested or not _CLOSING.match(source, at)) and (token := _TOKEN.match(source, at)):
        space, word = source[at : token.start(1)], token[1]
        if word in (")", "]", "}"):
            break
        if word in ("(", "[", "{"):
            inside, at = _read(source, token.end(), is_nested=True)
            end = _TOKEN.match(source, at)
            assert end
            parts.append(_Part(space, word, inside, end[0]))
            at = end.end()
        else:
            parts.append(_Part(space, word))
            at = token.end()
    return parts, at


def _copy(parts: list[_Part]) -> str:
    """The source as it was written, on one line, so that errors keep their line numbers."""
    return "".join(f"{' ' * bool(p.space)}{p.word}{_copy(p.inside)}{p.end.strip()}" for p in parts)


def _split(parts: list[_Part], words: set[str]) -> Iterator[tuple[list[_Part], list[_Part]]]:
    """The operands between the operators `words`, each with the operator after it, if there is one."""
    operand: list[_Part] = []
    for part in parts:
        before = operand[-1].word if operand else ""
        is_unary = part.word in ("-", "+") and before in _TIGHT
        if part.word in words and before not in (".", "|", "is") and not is_unary:
            yield operand, [part]
            operand = []
        else:
            operand.append(part)
    yield operand, []


def _text(parts: list[_Part]) -> str:
    return "".join(part.space + part.word for part in parts)


def _expression(parts: list[_Part]) -> str:
    done, is_searched = "", False
    for product, operator in _split(parts, _LOOSE):
        text = "".join(_operand(each) + _text(after) for each, after in _split(product, _TIGHT))
        factors = [_copy(each) for each, _ in _split(product, {"*"})]
        if len(factors) > 1 and all(factors) and product[0].word != "**":  # and no *arguments
            text += f" * fakelan_repeat({', '.join(factors)})"
        elif is_searched and product and not any(part.word == "is" for part in product):
            text = f" (fakelan_keys({text}) if ({_copy(product)}) is mapping else {_copy(product)})"
        done += text + _text(operator)
        is_searched = bool(operator) and operator[0].word == "in"
    return done


def _first_argument(parts: list[_Part], before: str, after: str) -> str:
    """The arguments of a call, with the first one's value between `before` and `after`."""
    first = next(_split(parts, {","}))[0]
    name = first[:2] if first[1:] and first[1].word == "=" else first[:1] if first[0].word in _TIGHT else []
    return f"{_text(name)}{before}{_expression(first[len(name) :])}{after}{_expression(parts[len(first) :])}"


def _operand(parts: list[_Part]) -> str:
    """A value with its lookups, calls and filters."""
    done = ""
    words = ["", "", *(part.word for part in parts), "", ""]
    for at, part in enumerate(parts):
        mark, name, word, following, filter_ = words[at : at + 5]
        inside, is_chained = part.inside, at > 0 and "is" not in words[: at + 2]
        if is_chained and word == "." and following.isdigit():
            done += f"[{_key(parts[:at], following)}]"
        elif is_chained and name == "." and word.isdigit():
            continue
        elif not inside:
            done += part.space + word + part.end
            done += "|int" * ((name, word) == ("|", "round") and following != "(")
        elif is_chained and word == "[" and _may_be_number(inside):
            done += f"[{_key(parts[:at], _expression(inside))}{part.end}"
        elif word in ("{", "[") and not at and following == "|" and filter_ in _PYTHON_FILTERS:
            done += part.space + _exact(word + _expression(inside) + part.end, _copy([part]))
        elif word == "(" and mark in (".", "|"):
            done += f"({_arguments(mark + name, inside, parts[: at - 2])}{part.end}"
        else:
            done += part.space + word + _expression(inside) + part.end
    return done


def _arguments(callee: str, parts: list[_Part], receiver: list[_Part]) -> str:
    if callee == ".get" and _may_be_number(parts):
        return _first_argument(parts, *_key(receiver, "\0").rsplit("\0", 1))
    if callee == ".format":
        return _first_argument(parts, "((", f") if fakelan_format({_copy(receiver)}))")
    if callee in _PADDING_METHODS:
        return _first_argument(parts, "((", f") if fakelan_width({callee!r}, {_copy(parts)}))")
    if callee in ("|tojson", "|map"):
        return _first_argument(parts, "((", f") if fakelan_{callee[1:]}({_copy(parts)}))")
    if callee == "|merge" and len(parts) == 1 and parts[0].word == "{":
        return _exact(_expression(parts), _copy(parts))
    return _expression(parts)


def _may_be_number(key: list[_Part]) -> bool:
    is_text = key[0].word[0] in "'\"" and (len(key) == 1 or key[1].word == ",")
    return not is_text and not any(part.word == ":" for part in key)


def _key(container: list[_Part], key: str) -> str:
    return f"fakelan_key({key}, ({_copy(container)}) is mapping and ({_copy(container)}))"


def _exact(value: str, copy: str) -> str:
    return f"fakelan_exact({value}, ({copy})|tojson)"


def _statement(parts: list[_Part]) -> str:
    """The inside of a {% tag %}, with a check on the size of what it binds to names."""
    keyword, rest = parts[0], parts[1:]
    words = [part.word for part in rest]
    if keyword.word in ("if", "elif"):
        return _text([keyword]) + " " + _expression(rest)
    if keyword.word == "filter":
        return _text([keyword]) + _operand([_Part("", ""), _Part("", "|"), *rest]).removeprefix("|")
    if keyword.word == "for" or (keyword.word == "set" and "=" in words):
        end = words.index("in" if keyword.word == "for" else "=") + 1
        text, names = f"{_copy(rest[:end])} {_expression(rest[end:])}", _copy(rest[: end - 1])
    elif keyword.word in ("with", "macro", "call"):
        bound = rest if keyword.word == "with" else rest[keyword.word == "macro"].inside
        targets = (next(_split(each, {"="}))[0] for each, _ in _split(bound, {","}))
        text, names = _expression(rest), ", ".join(filter(None, map(_copy, targets)))
    else:
        return _text([keyword]) + _expression(rest)
    return f"{_text([keyword])} {text} %}}{{% if fakelan_hold({names}) %}}{{% endif"


def expression(source: str) -> str:
    return _expression(_read(source, 0, is_nested=True)[0])


def template(source: str) -> str:
    done, at = "", 0
    while found := _OPENING.search(source, at):
        if not (tag := found["tag"]):
            done, at = done + source[at : found.end()], found.end()
            continue
        done += source[at : found.start()]
        parts, at = _read(source, found.end())
        closing = _CLOSING.match(source, at)
        assert closing
        if tag[1] == "%":
            done += tag + _statement(parts) + closing[0]
        elif any(part.word in ("|", "(", "[", "{", "+") for part in parts):  # it may give a list of its own
            shown = f"{_exact('v', 'v')} if v is iterable and v is not string else v"
            done += f"{{%{tag[2:]} with v = ({_expression(parts)}) %}}{{{{ {shown} }}}}"
            done += f"{{% endwith {closing[0][:-2]}%}}"
        else:
            done += tag + _expression(parts) + closing[0]
        at = closing.end()
    return done + source[at:]
