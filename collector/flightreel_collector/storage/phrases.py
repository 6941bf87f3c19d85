"""A search as people type it: the words to look up, and the patterns that confirm a match."""

import re
from dataclasses import dataclass
from operator import add

from flightreel_collector.errors import Invalid
from flightreel_collector.storage.words import INDIC, LETTER, MAX_WORD, SEPARATOR, UNSPACED, folded

MIN_PREFIX = 3
_TERM = re.compile(r'["“”]([^"“”]*)["“”]|(\S+)')
_PIECE = re.compile(f"({LETTER}+)|([{UNSPACED}]+)")
_GAP = f"(?:[^\\w{SEPARATOR}{UNSPACED}{INDIC}]|_)"


@dataclass(frozen=True)
class Phrase:
    """Words that must follow each other, with only spaces and punctuation between them."""

    words: list[str]
    pattern: re.Pattern[str]
    """For folded text."""
    needs_check: bool
    """False if a run that holds the words certainly holds the phrase."""


def phrases_in(query: str) -> list[Phrase]:
    found = [each for quoted, bare in _TERM.findall(query) if (each := phrase(quoted or bare))]
    if not found and query.strip():
        raise Invalid("Search ignores punctuation, and this has nothing else.")
    return found


def phrase(text: str) -> Phrase | None:
    pieces = _PIECE.findall(folded(text))
    if not pieces:
        return None
    is_prefix = bool(pieces[-1][0]) and folded(text).endswith(pieces[-1][0] + "*")
    if is_prefix and len(pieces[-1][0]) < MIN_PREFIX:
        raise Invalid(f"A search for a prefix needs at least {MIN_PREFIX} characters before the *.")
    words: list[str] = []
    parts = []
    for position, (spaced, unspaced) in enumerate(pieces, 1):
        if unspaced:
            words += list(map(add, unspaced, unspaced[1:])) or [unspaced]
            parts.append(re.escape(unspaced))
            continue
        open_ended = is_prefix and position == len(pieces)
        words.append(spaced[:MAX_WORD] + "*" * open_ended)
        # Looking behind only after the word lets the engine scan for it as a literal.
        parts.append(f"{spaced}(?<!{LETTER}{spaced})" + ("" if open_ended else f"(?!{LETTER})"))
    needs_check = len(words) > 1 or len(words[0]) >= MAX_WORD
    return Phrase(words, re.compile(f"{_GAP}*+".join(parts)), needs_check)
