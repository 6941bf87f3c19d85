"""Refuses what another site makes a browser send."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from flightreel_collector.errors import Forbidden, Problem
from flightreel_collector.settings import Settings, is_loopback

READS = ("GET", "HEAD", "OPTIONS")
_OF_A_PROXY = ("forwarded", "x-forwarded-for", "x-real-ip")


def check(settings: Settings, method: str, headers: Headers) -> None:
    if not settings.sign_in:
        _check_local(headers)
    if method not in READS and not _is_own_page(settings, headers):
        raise Forbidden("A page of another site sent this request, so it was refused.")


def _check_local(headers: Headers) -> None:
    """Any site can point its own name at 127.0.0.1, and the browser then lets it read what is there."""
    try:
        host = urlsplit("//" + headers.get("host", "")).hostname
    except ValueError:
        host = None
    if not is_loopback(host) or any(name in headers for name in _OF_A_PROXY):
        raise Problem(
            "Without sign-in, flightreel answers only to localhost, and not through a proxy. "
            "Use http://127.0.0.1, or start it with --auth or --public-url."
        )


def _is_own_page(settings: Settings, headers: Headers) -> bool:
    """Browsers set these headers, and pages cannot. A client that sends neither is no browser."""
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    # Over plain HTTP, browsers send only Origin.
    if (origin := headers.get("origin")) is None:
        return True
    public = urlsplit(settings.public_url or "")
    own = {f"{scheme}://{headers.get('host')}".lower() for scheme in ("http", "https")}
    return origin.lower() in own | {f"{public.scheme}://{public.netloc}".lower()}
