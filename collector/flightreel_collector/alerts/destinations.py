"""Sends one message: as a signed webhook, or to a chat through Apprise. No redirect is followed."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from standardwebhooks import Webhook
from urllib3.util import Url, parse_url

from flightreel.core.http_pool import pool_for
from flightreel_collector.alerts.addresses import addresses_of, checked_connections
from flightreel_collector.errors import Invalid

SECONDS = 10

# Apprise also reaches this machine's desktop, log and files, so only these of its services are offered.
_HOSTED = {"slack": "Slack", "discord": "Discord", "tgram": "Telegram", "gchat": "Google Chat"}
_HOSTED |= {"dingtalk": "DingTalk", "feishu": "Feishu", "lark": "Lark", "wecombot": "WeCom"}
_AT_ANY_HOST = {"workflows": "Teams", "mmost": "Mattermost", "mmosts": "Mattermost"}
_AT_ANY_HOST |= {"rocket": "Rocket.Chat", "rockets": "Rocket.Chat", "gotify": "Gotify", "gotifys": "Gotify"}
_CHATS = _HOSTED | _AT_ANY_HOST
_PASTED = {
    r"hooks\.slack(-gov)?\.com": "slack",
    r"discord(app)?\.com": "discord",
    r"chat\.googleapis\.com": "gchat",
    r"[\w.-]+\.(logic\.azure|api\.powerplatform)\.com": "workflows",
}
"""The hosts of the https:// addresses that these chats give out."""
_UNSAFE_OPTION = re.compile(r"[?&;]\s*(template|redirect)\s*=", re.IGNORECASE)


class Undelivered(Exception):
    """Its text never holds the address."""


def is_chat(url: str) -> bool:
    return _chat_of(url) is not None


def name_of(url: str) -> str:
    chat = _chat_of(url)
    return _CHATS[chat] if chat else _webhook_url(url).netloc or ""


def check(url: str) -> None:
    """Raises `Invalid`. It looks the host up, and connects to nothing."""
    if is_chat(url):
        _chat(url)
    else:
        addresses_of(_webhook_url(url).host or "")


def post(url: str, secret: str, message_id: str, body: bytes) -> str:
    """Signed as Standard Webhooks prescribes. Returns the answer's status."""
    target, now = _webhook_url(url), datetime.now(UTC)
    host, addresses = target.host or "", addresses_of(target.host or "")
    headers = {
        "Host": target.netloc or "",
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body.decode()),
        **urllib3.make_headers(user_agent="flightreel", basic_auth=target.auth and unquote(target.auth)),
    }
    target = target._replace(auth=None)
    reason = f"{host} has no address."
    secure = target.scheme == "https"
    with pool_for(url, **{"server_hostname": host.strip("[]")} if secure else {}) as pool:
        # To the addresses that were checked: a second look-up could give others. Proxies allow hosts by
        # name, so one is given the name where the certificate then proves who answered.
        pinned = [f"[{each}]" if ":" in each else each for each in addresses]
        for place in [host] if secure and isinstance(pool, urllib3.ProxyManager) else pinned:
            try:
                answer = pool.request(
                    "POST",
                    target._replace(host=place).url,
                    body=body,
                    headers=headers,
                    redirect=False,
                    timeout=SECONDS,
                    preload_content=False,
                )
            except urllib3.exceptions.ConnectTimeoutError:  # refused ones too
                reason = f"{host} took no connection."
                continue
            except urllib3.exceptions.HTTPError as error:
                raise Undelivered(f"{host} did not answer ({type(error).__name__}).") from None
            answer.close()
            if 200 <= answer.status < 300:
                return f"HTTP {answer.status}"
            redirect = ", and redirects are not followed" * (300 <= answer.status < 400)
            raise Undelivered(f"HTTP {answer.status}{redirect}.")
    raise Undelivered(reason)


def tell(url: str, title: str, text: str) -> str:
    from apprise import Apprise, NotifyFormat

    chat = Apprise(_chat(url))
    with checked_connections():
        taken = chat.notify(text, title, body_format=NotifyFormat.TEXT)
    if not taken:
        raise Undelivered(f"{name_of(url)} did not take the message.")
    return "Accepted"


def _chat_of(url: str) -> str | None:
    scheme, _, rest = url.partition("://")
    if scheme.lower() in _CHATS:
        return scheme.lower()
    hosts = _PASTED.items() if scheme.lower() == "https" else ()
    return next((chat for host, chat in hosts if re.match(rf"{host}(:443)?/", rest, re.IGNORECASE)), None)


def _chat(url: str) -> Any:
    from apprise import Apprise, AppriseAsset  # slow to import

    if _UNSAFE_OPTION.search(unquote(url)):
        raise Invalid("A chat's address takes no `template` and no `redirect`.")
    # In this thread, where `checked_connections` holds.
    asset = AppriseAsset(app_id="flightreel", http_redirects=False, async_mode=False)
    service = Apprise.instantiate(url, asset=asset)
    if service is None:
        raise Invalid(f"That is no whole address for {name_of(url)}. Apprise's documentation gives its form.")
    if _chat_of(url) in _AT_ANY_HOST:
        addresses_of(service.host)
        if not (service.secure and service.verify_certificate) and _is_proxied(service):
            raise Invalid(
                f"A proxy would look {service.host} up, and no certificate would prove who answered. "
                "Use the chat's TLS address without `verify=no`, or add its host to NO_PROXY."
            )
    return service


def _is_proxied(service: Any) -> bool:
    schemes = {"https" if service.secure else "http", "all"}
    return bool(schemes & getproxies().keys()) and not proxy_bypass(service.host)


def _webhook_url(url: str) -> Url:
    try:
        target = parse_url(url)
    except ValueError:
        target = Url()
    if target.scheme not in ("http", "https") or not target.host or not url.isprintable():
        chats = ", ".join(f"{chat}://" for chat in _CHATS)
        raise Invalid(f"The url is an http:// or https:// webhook, or a chat's: {chats}.")
    return target
