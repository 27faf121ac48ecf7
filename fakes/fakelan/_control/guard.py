"""Who may use the control port. A web page that the user happens to have open must not."""

import hmac
import re
from collections.abc import Mapping

from .._net.addresses import is_loopback

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")


def refusal(headers: Mapping[str, str], is_local: bool, is_page: bool) -> str | None:
    """Why the request is refused, if it is. Any site may link to a page of the dashboard."""
    host = headers.get("Host", "")
    # A page can point its own name at 127.0.0.1, and is then of the same origin. Off loopback any name may be
    # the server's, and the token, which that page lacks, does this job.
    if is_local and not ((found := _HOST.fullmatch(host)) and is_loopback(found[1] or found[2])):
        return f"the Host {host!r:.80} is not this server's; use 127.0.0.1 or localhost"
    origin = headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
        return f"a page from another origin ({origin!r:.80}) can't use the control API"
    # Browsers send no Origin for an image or a script.
    if not is_page and headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return "a page from another origin can't use the control API"
    return None


def has_token(headers: Mapping[str, str], token: str) -> bool:
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    is_same = hmac.compare_digest(given.strip().encode(errors="surrogateescape"), token.encode())
    return is_same and scheme.lower() == "bearer"
