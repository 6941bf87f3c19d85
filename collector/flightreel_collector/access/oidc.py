"""OpenID Connect through Authlib: the authorization code flow, with PKCE.

What the callback must match (state, nonce and verifier) waits in the browser's cookie, so any
collector can finish what another began.
"""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from flightreel_collector.access.logins import Vouched
from flightreel_collector.errors import Forbidden, NotFound, Unauthenticated, Unavailable
from flightreel_collector.settings import Settings

_log = logging.getLogger(__name__)
_GOOGLE = "https://accounts.google.com"


class Attempt(NamedTuple):
    state: str
    nonce: str
    verifier: str


async def begin(settings: Settings, callback: str) -> tuple[str, Attempt]:
    """Where to send the browser, and what it must bring back."""
    with _provider_errors():
        client = await _client(settings)
        made = await client.create_authorization_url(callback)
    return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"])


async def finish(
    settings: Settings, callback: str, attempt: Attempt | None, answer: Mapping[str, str]
) -> Vouched:
    if attempt is None or not secrets.compare_digest(
        answer.get("state", "").encode(), attempt.state.encode()
    ):
        raise Unauthenticated("This sign-in took too long, or began in another browser. Start again.")
    if "code" not in answer:
        reason = answer.get("error_description") or answer.get("error") or "no reason given"
        raise Unauthenticated(f"The identity provider did not sign you in: {reason[:200]}")
    with _provider_errors():
        client = await _client(settings)
        token = await client.fetch_access_token(callback, code=answer["code"], code_verifier=attempt.verifier)
        if (claims := await client.parse_id_token(token, nonce=attempt.nonce)) is None:
            raise Unauthenticated("The identity provider sent no ID token.")
        profile = claims
        if "email_verified" not in claims and client.server_metadata.get("userinfo_endpoint"):
            try:
                fuller = await client.userinfo(token={**token, "userinfo": claims})
                profile = fuller if "email" in fuller else claims
            except httpx2.HTTPError as error:
                if not (settings.oidc_trust_email and _address(claims)):
                    raise
                _log.warning("The identity provider's userinfo failed, so its ID token has to do: %r", error)
    if not (email := _address(profile)):
        raise Forbidden("The identity provider gave no email address. Allow flightreel the `email` scope.")
    if not is_verified({**profile, "iss": claims["iss"], "email": email}, settings.oidc_trust_email):
        raise Forbidden(f"The identity provider does not say that it has verified {email[:254]}.")
    return Vouched(f"{claims['iss']} {claims['sub']}", email)


def _address(profile: Mapping[str, Any]) -> str | None:
    """Entra ID, known by its `tid`, gives a user without a mailbox only their sign-in name.

    Elsewhere people choose that name themselves.
    """
    found = profile.get("email") or ("tid" in profile and profile.get("preferred_username"))
    return found if isinstance(found, str) else None


def is_verified(profile: Mapping[str, Any], if_unsaid: bool) -> bool:
    """Many providers let people type any address into their profile."""
    # A private Google account keeps a work address as verified long after its owner has left.
    if profile["iss"] == _GOOGLE and "hd" not in profile and not profile["email"].endswith("@gmail.com"):
        return False
    return profile.get("email_verified", if_unsaid) in (True, "true")


async def _client(settings: Settings) -> Any:
    """New each time: sign-ins are rare, and a provider's keys and addresses change."""
    if not settings.oidc_issuer:
        raise NotFound("This server has no identity provider.")
    issuer = settings.oidc_issuer.rstrip("/")
    client = OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )
    named = (await client.load_server_metadata()).get("issuer")
    if not isinstance(named, str) or named.rstrip("/") != issuer:
        raise Unavailable(f"The identity provider calls itself {named!r}: correct --oidc-issuer.")
    return client


@contextmanager
def _provider_errors() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        _log.warning("A sign-in through the identity provider failed: %r", error)
        raise Unauthenticated(f"The identity provider's answer was refused: {str(error)[:200]}") from error
    except (httpx2.HTTPError, ValueError) as error:
        _log.warning("The identity provider gave no usable answer: %r", error)
        raise Unavailable(
            "The identity provider gave no usable answer. The server's log says more."
        ) from error
