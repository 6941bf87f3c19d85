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
    *("password1", "password2", "confirmation"),
)
"""In text, a name is looked at if it ends in one of these, or in a word and then `key` or `keys`."""

_NAME = re.compile(r"[\w.\-\[\] ]{1,100}")
# What may follow a secret's name and leave it one, as in `password2` and `API_KEY_PROD`.
_QUALIFIER = re.compile(
    r"(?:_?\d{1,2}|_(?:value|string|base|b64|base64|confirm|confirmation|again|old|new"
    r"|prod|production|staging|dev|test|live))$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_CERTAIN = re.compile(
    r"(?:passwords?|passwd|passphrase|_pwd|(?:^|_)secrets?|(?:client|app|api|corp)secret"
    r"|(?:^|_)(?:db|pg|mysql|redis|smtp|mail|email|ftp|ssh|proxy|user|admin|root)_pass"
    r"|(?:^|_)(?:api|secret|access|private|signing|encryption|subscription|account|master|auth)_?keys?"
    r"|(?:^|_)(?:access|refresh|auth|oauth|api|id|bearer|session|security|secret|private|bot)_?token)$"
)
_LIKELY = re.compile(
    r"(?:^|_)(?:(?:csrf)?token|pwd|pass|auth|authorization|cookies?|credentials?|jwt|(?:github|gitlab)_pat"
    r"|client_assertion|code_verifier"
    r"|(?:app|application|client|consumer|license|admin|service|role|shared|ssh|jwt|hmac|virtual|functions"
    r"|openai|anthropic|azure|aws|google|gemini|mistral|cohere|groq|openrouter|deepseek|llm|stripe|twilio"
    r"|sendgrid|mailgun|supabase|pinecone|tavily|serpapi|serper|maps)_key)$"
)
# More often a route, an intent or a state than the password itself.
_ACTION = re.compile(r"(?:^|_)(?:reset|change|update|recover)_password$")
_HARMLESS = re.compile(
    r"^(?:has|is|needs|requires|forgot|show)_"
    r"|(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress|idempotency"
    r"|cancel|cancellation|eos|bos|pad|unk|sep|mask|stop|start|end|first|last|per)_token$"
    r"|(?:^|_)(?:boarding|day|season|first|second)_pass$|(?:^|_)(?:prior|pre)_auth(?:orization)?$"
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|apikey|key|bot|aws4-hmac-sha256) \S|[\w.-]+=\S")
_NOT_A_CREDENTIAL = re.compile(
    r"[A-Za-z][a-z]*$|[a-z]+_[a-z_]+$|0x[0-9a-fA-F]{40}$|\d{4}-\d\d-\d\d$|<\||#?/|https?://|.*\s"
)
_RANDOM = re.compile(
    r"(?<![A-Za-z\d])(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z\d]{12}|[\da-f]{8}(?:-[\da-f]{4}){3}-", re.ASCII
)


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
    if not _NAME.fullmatch(name):
        return None
    words = _QUALIFIER.sub("", words)
    if _HARMLESS.search(words):
        return None
    if _ACTION.search(words):
        return Secrecy.LIKELY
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


def looks_generated(word: str) -> bool:
    """Stricter, for where no field says that it is a secret: letters and digits take turns in it."""
    return bool(_RANDOM.search(word, 0, 200)) and not _NOT_A_CREDENTIAL.match(word)
