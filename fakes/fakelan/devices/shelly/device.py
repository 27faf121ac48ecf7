"""Shelly's password check on a WebSocket: HTTP's digest scheme, carried inside each RPC frame."""

import json
from hashlib import sha256

from fakelan import Reply, Request

NONCE = 1_700_000_000


def digest(*parts: object) -> str:
    return sha256(":".join(map(str, parts)).encode()).hexdigest()


def check_password(request: Request) -> Reply | None:
    """Challenges a call that does not prove the password. None leaves the call to the next rule."""
    state, call = request.device.state, request.json
    password = state["password"]
    if password is None or not isinstance(call, dict) or call.get("method") == "Shelly.GetDeviceInfo":
        return None

    realm, auth = state["info"]["id"], call.get("auth")
    if isinstance(auth, dict):
        secret, target = digest("admin", realm, password), digest("dummy_method", "dummy_uri")
        if auth.get("response") == digest(
            secret, NONCE, auth.get("nc", 1), auth.get("cnonce"), "auth", target
        ):
            return None

    challenge = {"auth_type": "digest", "nonce": NONCE, "nc": 1, "realm": realm, "algorithm": "SHA-256"}
    error = {"code": 401, "message": json.dumps(challenge)}
    return Reply(json={"id": call.get("id"), "src": realm, "dst": call.get("src"), "error": error})
