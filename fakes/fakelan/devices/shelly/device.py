"""Shelly's password check on a WebSocket: HTTP's digest scheme, carried inside each RPC frame."""

import json
from hashlib import sha256

from fakelan import Reply, Request

NONCE = 1_700_000_000


def admit(request: Request) -> Reply | None:
    """Challenges a call that does not prove the password. None leaves the call to the next rule."""
    state, call = request.device.state, request.json
    if not isinstance(call, dict):
        return None
    password, realm = state["password"], state["info"]["id"]
    if password is None or is_proof(call.get("auth"), realm, password):
        request.connection["src"] = call.get("src")  # whom notifications on this socket are for
        return None
    if call.get("method") == "Shelly.GetDeviceInfo":
        return None

    challenge = {"auth_type": "digest", "nonce": NONCE, "nc": 1, "realm": realm, "algorithm": "SHA-256"}
    error = {"code": 401, "message": json.dumps(challenge)}
    return Reply(json={"id": call.get("id"), "src": realm, "dst": call.get("src"), "error": error})


def is_proof(auth: object, realm: str, password: str) -> bool:
    if not isinstance(auth, dict):
        return False
    secret, target = digest("admin", realm, password), digest("dummy_method", "dummy_uri")
    expected = digest(secret, NONCE, auth.get("nc", 1), auth.get("cnonce"), "auth", target)
    return bool(auth.get("response") == expected)


def digest(*parts: object) -> str:
    return sha256(":".join(map(str, parts)).encode()).hexdigest()
