"""Decides from a field's name whether it holds a secret."""

import re
from enum import Enum, auto
from functools import lru_cache


class Secrecy(Enum):
    CHOSEN = auto()  # named by `redact=`: any value
    CERTAIN = auto()  # `password`: any text or number
    LIKELY = auto()  # `token`: only text that looks like a credential


LAST_WORDS = (
    *("token", "secret", "secrets", "password", "passwords", "passwd", "passphrase", "pwd", "pass"),
    *("auth", "authorization", "cookie", "cookies", "credential", "credentials", "jwt"),
)
"""Every name that is secret by default ends in one of these, or in a word and then `key` or `keys`."""

_NAME = re.compile(r"[\w.\- ]{1,100}")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_CERTAIN = re.compile(
    r"(?:passwords?|passwd|passphrase|_pwd|(?:^|_)secrets?|clientsecret"
    r"|(?:^|_)(?:api|secret|access|private|signing|encryption|subscription|account|master|auth)_?keys?"
    r"|(?:^|_)(?:access|refresh|auth|oauth|api|id|bearer|session|security|secret|private|bot)_?token)$"
)
_LIKELY = re.compile(r"(?:^|_)(?:token|pwd|pass|auth|authorization|cookies?|credentials?|jwt)$")
_HARMLESS = re.compile(
    r"^(?:has|is|needs|requires|forgot|show)_"
    r"|(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress|idempotency"
    r"|cancel|cancellation|eos|bos|pad|unk|sep|mask|stop|start|end|first|last|per)_token$"
    r"|(?:^|_)(?:boarding|day|season|first|second)_pass$|(?:^|_)(?:prior|pre)_auth(?:orization)?$"
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|apikey|key|bot|aws4-hmac-sha256) \S|[\w.-]+=\S")
_NOT_A_CREDENTIAL = re.compile(r"[A-Za-z][a-z]*$|[a-z]+_[a-z_]+$|0x[0-9a-fA-F]{40}$|#?/|https?://|.*\s")


def normalise(name: str) -> str:
    """`X-Api-Key` and `xApiKey` both become `x_api_key`."""
    return _WORD_BREAK.sub("_", name).strip("_").lower()


def last_word(normalised: str) -> str:
    return normalised.rpartition("_")[2]


@lru_cache(maxsize=1024)
def secrecy(name: str, chosen: tuple[str, ...]) -> Secrecy | None:
    words = normalise(name)
    if chosen and f"_{words}".endswith(tuple(f"_{each}" for each in chosen)):
        return Secrecy.CHOSEN
    if not _NAME.fullmatch(name) or _HARMLESS.search(words):
        return None
    if _CERTAIN.search(words):
        return Secrecy.CERTAIN
    return Secrecy.LIKELY if _LIKELY.search(words) else None


def looks_like_credential(text: str) -> bool:
    """True of `Bearer x`, `sid=1` and `f3a9-77c1`; false of words, sentences, paths and links."""
    if _SCHEME.match(text):
        return True
    if len(text) < 8 or not text.isascii():
        return False
    return (len(text) >= 24 and text.isalpha()) or not _NOT_A_CREDENTIAL.match(text)
