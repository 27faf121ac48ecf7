"""How a client proves itself to the token service (RFC 6749 section 2.3.1)."""

from base64 import b64decode
from urllib.parse import unquote_plus

from fakelan import Reply, Request


def authenticate(request: Request) -> Reply | None:
    """Refuses all but the known client. None leaves the request to the next rule."""
    client, form = request.device.state["client"], request.form
    basic = basic_credentials(request.headers.get("authorization", ""))
    if (basic and "client_secret" in form) or any(isinstance(value, list) for value in form.values()):
        return Reply(status=400, json={"error": "invalid_request"})  # two proofs, or a repeated parameter
    # The RFC has both parts form-encoded. Many clients leave that out, and many services allow it.
    given = [basic, [*map(unquote_plus, basic)], [form.get("client_id"), form.get("client_secret")]]
    if [client["id"], client["secret"]] in given:
        return None
    return Reply(
        status=401, headers={"WWW-Authenticate": 'Basic realm="fakelan"'}, json={"error": "invalid_client"}
    )


def basic_credentials(header: str) -> list[str]:
    scheme, _, encoded = header.partition(" ")
    try:
        return b64decode(encoded).decode().split(":", 1) if scheme.lower() == "basic" else []
    except ValueError:
        return []
