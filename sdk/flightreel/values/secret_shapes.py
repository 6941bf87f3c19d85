"""Finds credentials in text: by their well-known shapes, by what introduces them, and by their value."""

import re
import string
from collections.abc import Iterable
from functools import partial

import ahocorasick

from flightreel.values.markers import MASK
from flightreel.values.secret_memory import remember
from flightreel.values.secret_names import looks_generated, secrecy
from flightreel.values.sieve import TextRule, any_of

# Each pattern is tried where one of its openings occurs. Its group, or else all of it, is the secret.
_SHAPES = {
    ("sk-",): (
        r"sk-(?:(?:proj|ant|svcacct|admin|or|lf|live|test)-[\w-]{12,}"
        r"|(?=[a-z-]{0,40}[A-Z\d])[\w-]{16,}|\w{20,})"
    ),
    ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"): r"\w{20,}",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "lsv2_", "frk_"): r"\w{24,}",
    ("hf_", "gsk_", "npm_", "r8_", "xai-", "pplx-", "shpat_"): r"[a-z8]+[_-][A-Za-z\d]{30,}",
    ("glpat-", "tvly-", "pcsk_", "nvapi-", "pypi-AgE", "GOCSPX-"): r"[\w-]{24,}",
    ("dckr_pat_", "lin_api_", "sb_secret_", "dop_v1_", "ATATT3"): r"[\w-]{28,}",
    ("ntn_", "sk_", "csk-", "e2b_"): r"[a-z2]+[_-][A-Za-z\d]{40,}",
    ("dapi",): r"dapi[\da-f]{32}",
    ("$2a$", "$2b$", "$2y$"): r"\$2.\$\d\d\$[\w./]{53}",
    ("AGE-SECRET-KEY-", "xprv", "sbp_", "glsa_", "sntrys_", "figd_", "dp.st."): r"[\w.-]{40,}",
    ("hvs.",): r"hvs\.[\w-]{24,}",
    (":AA",): r"(?<=\d{8}):(AA[\w-]{30,})",  # a Telegram bot's, which is part of every URL
    ("discord.com/api/webhooks/",): r"[a-z./]+\d+/([\w-]{20,})",
    (";jsessionid=",): r";\w+=([\w.-]{16,})",
    ("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"): r"[\w-]{20,}",
    ("AKIA", "ASIA"): r"(?<![+/])[A-Z\d]{20}(?![\w+/])",
    ("AIza",): r"(?<![+/])[\w-]{35,45}(?![\w+/-])",
    ("ya29.",): r"ya29\.[\w-]{20,}",
    ("SG.",): r"SG\.[\w-]{20,}\.[\w-]{20,}",
    ("eyJ",): r"[\w-]{10,2000}+\.eyJ[\w-]+\.[\w-]*",
    ("Bearer ", "bearer "): r"\w+ ((?=[a-z-]{0,40}[A-Z\d_]|\w{24})[\w.~+/-]{16,}=*)",
    ("hooks.slack.com/services/",): r"[a-z.]+/services/([\w/]{20,})",
    ("key=", "sig=", "appid=", "Signature="): r"(?<=[?&-])\w+=([\w%-]{20,})",
    ("code=",): r"(?<=[?&])code=((?=[a-z_-]*[A-Z\d])(?![A-Z_]+\b)[\w%.~/-]{20,})",
}

# The middle of a word is no opening, but what follows an escape such as `\n` or `%20` is.
_INSIDE_WORD = re.compile(r"(?<=[A-Za-z\d])(?<!\\[nrt])(?<!%[\dA-F]{2})[A-Za-z\d]")

# Every shape holds a run of 16 such characters, and prose holds none.
_WORD_BYTES = bytes(
    ord("w") if chr(byte) in string.ascii_letters + string.digits + "_-.+/~%" else ord(" ")
    for byte in range(256)
)
_LONG_WORD = b"w" * 16
_LONGEST_LEAD = len(";jsessionid=")
ONE_WORD = re.compile(r"[\w.+/~%-]{16,500}=*", re.ASCII)
_BLOB = 100
_BASE64 = re.compile(r"[A-Za-z\d_-]*"), re.compile(r"[A-Za-z\d+/]*")

_INTRODUCING_WORDS = ("key", "token", "secret", "password", "authorization", "header value")
# Matched backwards from a long word, so that it is tried at one place only: `API key provided: '`.
_INTRODUCTION_BACKWARDS = re.compile(
    r"""(?: cisaB)?(?:["']b?)?[ \t]*(?:,(?=["'])|>?[:=\uff1a])?[ \t]*\]?["']?(?:(?:si|saw|dedivorp) )?"""
    r"(?:(?P<header>eulav redaeh)|"
    r"(?P<name>(?i:yek|nekot|terces|drowssap|noitazirohtua)[\w-]*(?: [A-Za-z]+)?))"
)

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]+-----|\Z)")
_URL_TOKEN = re.compile(r"://(?=[a-z_-]{0,40}[A-Z\d])[\w-]{20,500}+@")
URL_PASSWORD = re.compile(
    r"://[^\s:/\"'\[]{0,200}:(?![{<\[]|\$[{A-Z(]|\d{1,5}[/?#])("
    # What follows an `@` is still the password if it does not look like a host, and a host comes later.
    r"""[^\s/"']{0,200}@(?!localhost/|[\w.-]+:\d+/|[\w-]+\.[\w.-]+/)"""
    r"""[^\s/"'@]{0,200}+/[^\s"'?,;]{0,200}(?<!/)"""
    r"""|[^\s/"']{1,500}|[^\s@"]{1,200}+(?:@[^\s/"']{0,200})?"""
    r")@(?=[\w\[/])"
)


def openings(secrets: Iterable[str]) -> ahocorasick.Automaton:
    """Of the shapes, and of `secrets`, each of which is one long word."""
    found = ahocorasick.Automaton()
    for starts, pattern in _SHAPES.items():
        for start in starts:
            found.add_word(start, (len(start) - 1, pattern))
    for secret in secrets:
        start = secret.rstrip("=")
        found.add_word(start, (len(start) - 1, f"{re.escape(start)}=*"))
    found.make_automaton()
    return found


def shape_rule(known: ahocorasick.Automaton) -> TextRule:
    starts = {start[: len(_LONG_WORD)] for start in known}
    words = {start for start in starts if start[0].isalnum()}
    signs = (
        rf"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{{2}}){any_of(words)}",
        any_of(starts - words),
        f"(?i-u:{any_of(_INTRODUCING_WORDS)})(?: is| was| provided)?"
        r"""[^A-Za-z0-9]*(?:b["'])?(?:Basic )?[A-Za-z0-9_.+/~%-]{16}""",
    )
    return TextRule("|".join(signs), partial(_mask_shapes, known))


def _mask_shapes(known: ahocorasick.Automaton, text: str) -> str:
    words = text.encode("ascii", "replace").translate(_WORD_BYTES)  # one byte a character
    word = words.find(_LONG_WORD)
    pieces: list[str] = []
    done = 0
    while word >= 0:
        word_end = space if (space := words.find(b" ", word)) >= 0 else len(words)
        lead = max(0, word - _LONGEST_LEAD)
        for last, (length, pattern) in known.iter(text[lead:word_end]):
            start = lead + last - length
            if start < done or _INSIDE_WORD.match(text, start):
                continue
            if (found := re.compile(pattern, re.ASCII).match(text, start)) and not _in_blob(text, start):
                begin, end = found.span(found.lastindex or 0)
                remember(text[begin:end])
                pieces += text[done:begin], MASK
                done = end
        if done <= word and _is_introduced(text, word) and looks_generated(text[word:word_end]):
            pieces += text[done:word], MASK
            done = word + len(text[word:word_end].rstrip("."))
            remember(text[word:done])
        word = words.find(_LONG_WORD, word_end)
    return "".join([*pieces, text[done:]]) if pieces else text


def _in_blob(text: str, start: int) -> bool:
    """Whether this is the middle of base64, in which every short prefix occurs by chance."""
    backwards = text[max(0, start - _BLOB) : start][::-1]
    for alphabet in _BASE64:
        before, after = alphabet.findall(backwards)[0], alphabet.findall(text, start, start + _BLOB)[0]
        is_random = len(before) >= 12 and before.lower() != before != before.upper()
        if is_random and after and len(before) + len(after) >= _BLOB:
            return True
    return False


def _is_introduced(text: str, word: int) -> bool:
    """Whether a secret's name comes just before, as in a message, a command line or a list of headers."""
    lead = text[max(0, word - 60) : word]
    if not any(map(lead.lower().__contains__, _INTRODUCING_WORDS)):
        return False  # as for nearly every id and link, and far sooner than the pattern would say so
    found = _INTRODUCTION_BACKWARDS.match(lead[::-1])
    return bool(found and (found["header"] or secrecy(found["name"][::-1], ())))


def mask_private_keys(text: str) -> str:
    return _PRIVATE_KEY.sub(MASK, text)


def url_secrets(text: str) -> Iterable[tuple[int, int]]:
    yield from ((found.start() + 3, found.end() - 1) for found in _URL_TOKEN.finditer(text))
    yield from (found.span(1) for found in URL_PASSWORD.finditer(text))
