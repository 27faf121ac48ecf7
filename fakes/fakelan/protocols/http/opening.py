"""The request that opens an endpoint of a protocol that is an upgrade of HTTP."""

from fakelan.protocol import Condition, Loader, parse_fields


def opening_conditions(path: str | None, loader: Loader) -> list[Condition]:
    """Its query must be equal, but a value in braces stands for any."""
    bare, _, query = (path or "").partition("?")
    if "={" not in query:
        return loader.conditions(f"GET {path}" if path else None, loader.at / "path", "http")
    fields = {k: {"$present": True} if str(v)[:1] == "{" else v for k, v in parse_fields(query).items()}
    when = {"request": f"GET {bare}", "query": fields, "if_": f"request.query | length == {len(fields)}"}
    return loader.conditions(when, loader.at / "path", "http")
