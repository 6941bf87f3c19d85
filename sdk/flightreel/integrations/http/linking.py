"""The header that links a run to the run of the service that it calls."""

from dataclasses import replace
from urllib.parse import urlsplit

from flightreel.core import settings
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.recording.trace_context import HEADER, headers_for


def outgoing(call: Exchange) -> OutgoingRequest | None:
    """What to send instead, if anything. Each hop of a redirect is judged by its own host."""
    instead = call.outgoing()
    sent = instead or call.sent
    if not settings.current().propagate_to or HEADER in sent.headers:
        return instead
    url = urlsplit(sent.url)
    link = headers_for(url.hostname, url.netloc.rpartition("@")[2])
    return replace(sent, header_changes={**(sent.header_changes or {}), **link}) if link else instead
