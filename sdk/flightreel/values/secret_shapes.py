"""Finds credentials in text by their well-known shapes."""

import re
import string

import ahocorasick

from flightreel.values.markers import MASK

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
    ("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"): r"[\w-]{20,}",
    ("AKIA", "ASIA"): r"(?<![+/])[A-Z\d]{20}(?![\w+/])",
    ("AIza",): r"(?<![+/])[\w-]{35,45}(?![\w+/-])",
    ("ya29.",): r"ya29\.[\w-]{20,}",
    ("SG.",): r"SG\.[\w-]{20,}\.[\w-]{20,}",
    ("eyJ",): r"[\w-]{10,2000}+\.eyJ[\w-]+\.[\w-]*",
    ("Bearer ", "bearer "): r"\w+ ((?=[a-z-]{0,40}[A-Z\d_]|\w{24})[\w.~+/-]{16,}=*)",
    ("hooks.slack.com/services/",): r"[a-z.]+/services/([\w/]{20,})",
    ("key=", "sig=", "appid=", "Signature="): r"(?<=[?&-])\w+=([\w%-]{20,})",
}
_OPENINGS = ahocorasick.Automaton()
for _openings, _pattern in _SHAPES.items():
    for _opening in _openings:
        _OPENINGS.add_word(_opening, (len(_opening) - 1, _pattern))
_OPENINGS.make_automaton()

# The middle of a word is no opening, but what follows an escape such as `\n` or `%20` is.
_INSIDE_WORD = re.compile(r"(?<=[A-Za-z\d])(?<!\\[nrt])(?<!%[\dA-F]{2})")

# Every shape holds a run of 16 such characters and prose holds none, which is far quicker to check.
WORD_BYTES = bytes(
    ord("w") if chr(byte) in string.ascii_letters + string.digits + "_-.+/~%" else ord(" ")
    for byte in range(256)
)
LONG_WORD = b"w" * 16
_LONGEST_LEAD = len("Signature=")

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]+-----|\Z)")
_URL_PASSWORD = re.compile(r"://[^\s:/@\"']{0,200}:(?![{$<\[])([^\s/\"']{1,500})@(?=[\w\[/])")


def mask_shapes(text: str, words: bytes) -> str:
    """`words` is the text's UTF-8, translated by WORD_BYTES."""
    if not text.isascii():
        words = text.encode("ascii", "replace").translate(WORD_BYTES)  # one byte a character
    pieces: list[str] = []
    done = word_end = 0
    while (word := words.find(LONG_WORD, word_end)) >= 0:
        word_end = space if (space := words.find(b" ", word)) >= 0 else len(words)
        lead = max(0, word - _LONGEST_LEAD)
        for last, (length, pattern) in _OPENINGS.iter(text[lead:word_end]):
            start = lead + last - length
            if start < done or _INSIDE_WORD.match(text, start):
                continue
            if found := re.compile(pattern, re.ASCII).match(text, start):
                begin, end = found.span(found.lastindex or 0)
                pieces += text[done:begin], MASK
                done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_private_keys(text: str) -> str:
    return _PRIVATE_KEY.sub(MASK, text)


def mask_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(lambda found: f"{text[found.start() : found.start(1)]}{MASK}@", text)
