"""A cloud client's fetch of its own credentials. It is no call of the run's, and is never recorded."""

import re

from flightreel import values
from flightreel.calls.callers import called_from
from flightreel.debugging.state import this_process
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply
from flightreel.wire import bodies

_FETCHERS = (
    *("google.oauth2.", "google.auth.compute_engine.", "google.auth._default.", "google.auth.iam."),
    *("google.auth.impersonated_credentials.", "google.auth.external_account.", "google.auth.aws."),
    *("azure.identity.", "msal.", "botocore.credentials.", "botocore.tokens."),
    *("aiobotocore.credentials.", "anthropic.lib.credentials."),
)
_LOOKS_LIKE = re.compile(
    r"(?i:token|credentials|oauth|openid|discovery|metadata|meta-data|allowedLocations|/creds|:signBlob)"
    r"|^https?://(?:169\.254\.|\[fd00:ec2:|sts\.)"
).search


def is_fetch(sent: OutgoingRequest, operation: str) -> bool:
    """An application's own OAuth flow is not one: refreshing its token may use that token up."""
    hinted = operation.startswith("AssumeRole") or (sent.body or b"").find(b"grant_type", 0, 4096) >= 0
    return bool(hinted or "metadata-flavor" in sent.headers or _LOOKS_LIKE(sent.url)) and called_from(
        *_FETCHERS
    )


def label(name: str) -> None:
    """Not as a live read, which would put a changed outcome down to today's data."""
    if session := this_process.replay:
        from flightreel.schema.replays import Caveat

        session.note(Caveat(kind="live_call", name=name, detail="A cloud client asked for its access token."))


def stand_in(sent: OutgoingRequest) -> Reply | None:
    """Enough for served calls, where no real OAuth token can be had. It has expired, so it is not kept."""
    if not (b"grant_type" in (sent.body or b"") or sent.url.partition("?")[0].endswith("/token")) or (
        sent.method == "PUT"
    ):
        return None
    token = {"access_token": values.MASK, "token_type": "Bearer", "expires_in": 0, "expires_on": "1"}
    return Reply.of(200, {"content-type": "application/json"}, bodies.dump_json(token))
