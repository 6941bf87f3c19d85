"""Secrets that are known by their value, so that they are masked where nothing else gives them away."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

import ahocorasick

from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Json
from flightreel.values.markers import CLASS, MASK, TYPE, UNSET

_SHORTEST, _LONGEST = 3, 2**20
_MOST_SECRETS = 2000
_FEW_SPELLINGS = 16
_LONGEST_INDEXED = 500
_SHORTEST_PIECE = 4
SMALLEST_NUMBER = 100_000
"""A smaller integer that equals a secret is more likely to do so by chance."""
# Defaults and placeholders, which are no secret and do name other things.
_COMMON = re.compile(
    r"(?i:pass(?:word)?|secret|token|string|none|null|true|false|test|admin|root|guest|postgres|redis|ollama"
    r"|empty|dummy|redacted|required|user|human|assistant|system|tool|text|function|\W+)"
)
_WEAK = re.compile(r".{0,5}|[A-Za-z][a-z]{0,6}")
_ELLIPSIS = re.compile(r" ?(?:\.\.\.|…) ?")
_AFTER_ESCAPE = re.compile(r"(?<=\\[nrt])|(?<=%[\dA-F]{2})")


class KnownSecrets:
    """Finds given values in text: also escaped, and shortened as pydantic and SQLAlchemy quote them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        short = {spelling for spelling in self.spellings if len(spelling) <= _LONGEST_INDEXED}
        self._one_by_one, self._automaton = self.spellings, None
        if len(short) > _FEW_SPELLINGS:
            self._one_by_one = self.spellings - short
            self._automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
            for spelling in short:
                self._automaton.add_word(spelling)
            self._automaton.make_automaton()
        self._edges: dict[tuple[str, bool], list[str]] = {}
        for spelling in self.spellings:
            if len(spelling) >= 2 * _SHORTEST_PIECE:
                self._edges.setdefault((spelling[:_SHORTEST_PIECE], True), []).append(spelling)
                self._edges.setdefault((spelling[-_SHORTEST_PIECE:], False), []).append(spelling)

    def occur_in(self, text: str) -> bool:
        return any(self._places(text))

    def mask(self, text: str) -> str:
        if MASK in text:
            return MASK.join(map(self.mask, text.split(MASK)))
        spans = [span for span in self._places(text) if _stands_apart(text, *span)]
        if "..." in text or "…" in text:
            spans += self._pieces(text)
        if not spans:
            return text
        pieces, done = [], 0
        for begin, end in sorted(spans):
            if begin >= done:
                pieces += [text[done:begin], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        if self._automaton:
            yield from ((last + 1 - length, last + 1) for last, length in self._automaton.iter(text))
        for spelling in self._one_by_one:
            at = text.find(spelling)
            while at >= 0:
                yield at, at + len(spelling)
                at = text.find(spelling, at + len(spelling))

    def _pieces(self, text: str) -> Iterator[tuple[int, int]]:
        """The start of a secret just before an ellipsis, and its end just after one and before a quote."""
        for dots in _ELLIPSIS.finditer(text):
            before, after = dots.span()
            for at in range(max(0, before - 160), before - _SHORTEST_PIECE + 1):
                known = self._edges.get((text[at : at + _SHORTEST_PIECE], True), ())
                if (
                    known
                    and text[at - 1 : at] in "'\"="
                    and any(s.startswith(text[at:before]) for s in known)
                ):
                    yield at, before
            for at in range(after + _SHORTEST_PIECE, min(len(text), after + 160) + 1):
                known = self._edges.get((text[at - _SHORTEST_PIECE : at], False), ())
                if known and text[at : at + 1] in "'\"" and any(s.endswith(text[after:at]) for s in known):
                    yield after, at


class SecretMemory:
    """What has been masked in one run. It lives in memory only, and ends with the run.

    Threads share it without a lock.
    """

    __slots__ = ("_known", "_secrets", "_stored", "_was_stored", "learned", "version")

    def __init__(self, was_stored: Callable[[str], bool] = lambda _text: False) -> None:
        self.version = 0
        """How many of the `learned` secrets `mask` knows of."""
        self.learned = 0
        """How many secrets it has been given."""
        self._secrets: dict[str, None] = {}
        self._known: KnownSecrets | None = None
        self._was_stored = was_stored
        self._stored: dict[str, bool] = {}

    def add(self, secret: str) -> None:
        """It counts from the next `settle`, so that a table of secrets is indexed once."""
        if secret not in self._secrets and can_be_known(secret):
            self._secrets[secret] = None
            self.learned += 1

    @property
    def unsettled(self) -> bool:
        return self.version != self.learned

    def copy(self) -> "SecretMemory":
        """What the copy learns, this one does not."""
        other = SecretMemory()
        other.version, other.learned = self.version, self.learned
        other._secrets, other._known = self._secrets.copy(), self._known
        return other

    def secrets(self) -> set[str]:
        return set(self._secrets)

    def settle(self) -> None:
        """When it returns, `mask` knows all that was added before the call."""
        if (learned := self.learned) == self.version:
            return
        secrets = list(self._secrets)
        # The first came with the run's input, and the last are in use.
        middle = slice(_MOST_SECRETS // 2, -_MOST_SECRETS // 2)
        for secret in secrets[middle]:
            self._secrets.pop(secret, None)
        del secrets[middle]
        known = KnownSecrets(secrets)
        if learned > self.version:  # another thread may have been quicker, with more
            self._known, self.version = known, learned

    def occur_in(self, text: str) -> bool:
        return bool(self._known and self._known.occur_in(text))

    def has_number(self, number: int) -> bool:
        return number >= SMALLEST_NUMBER and str(number) in self._secrets

    def overlaps(self, value: str) -> bool:
        """Whether `value`, such as a random draw, is part of a masked value, or holds one."""
        return any(value in secret or secret in value for secret in list(self._secrets))

    def mask(self, text: str, rules: Callable[[str], str] = str) -> str:
        """Known values go first: the rules may take only the start of one that has punctuation in it."""
        masked = self._known.mask(text) if self._known else text
        by_rules = rules(text)
        if masked == text:
            return by_rules
        # A message that was stored before anything gave its secret away stays as it is. Masking its
        # later copies would hide nothing, and a replay from before could no longer match them.
        if (stored := self._stored.get(text)) is None:
            if len(self._stored) > _MOST_SECRETS:
                self._stored.clear()
            stored = self._stored[text] = self._was_stored(by_rules)
        return by_rules if stored else rules(masked)


writing: ContextVar[SecretMemory | None] = ContextVar("flightreel.secrets", default=None)
"""Set while a step is written, which may happen outside that step."""

of_current_step: Callable[[], SecretMemory | None] = writing.get
"""The recorder, which lies in a higher layer, puts its own look-up here."""


def current() -> SecretMemory | None:
    return writing.get() or of_current_step()


def remember(secret: Json) -> None:
    """Keeps every text and whole number in `secret` masked for the rest of the current run."""
    if memory := current():
        for text in texts_in(secret):
            memory.add(text)


def texts_in(value: Json, skipped: tuple[str, ...] = ()) -> Iterator[str]:
    if type(value) in (str, int):
        yield str(value)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, skipped)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in (TYPE, CLASS, UNSET, *skipped):
                yield from texts_in(item, skipped)


def can_be_known(secret: str) -> bool:
    return (
        _SHORTEST <= len(secret.strip()) <= _LONGEST and MASK not in secret and not _COMMON.fullmatch(secret)
    )


def _spellings(secret: str) -> set[str]:
    secret = secret.strip().encode(errors="replace").decode()
    if secret.isascii() and secret.isalnum():
        return {secret}
    escaped = {secret, repr(secret)[1:-1], repr(secret.encode())[2:-1], secret.replace("'", "''")}
    escaped |= {json.dumps(text, ensure_ascii=only)[1:-1] for text in escaped for only in (True, False)}
    others = quote(secret), quote(secret, safe=""), quote_plus(secret), unquote(secret), html.escape(secret)
    return {*escaped, *others, secret.replace("'", "\\'")}


def _stands_apart(text: str, begin: int, end: int) -> bool:
    """A word or a short number also occurs by chance, so it counts only where it is quoted or alone."""
    found, before, after = text[begin:end], text[begin - 1 : begin], text[end : end + 1]
    if len(found) >= 12 or (len(found) >= 8 and not (found.isdigit() or found.isalpha())):
        return True
    if before.isascii() and before.isalnum() and not _AFTER_ESCAPE.match(text, begin):
        return False
    if after.isascii() and after.isalnum():
        return False
    if not _WEAK.fullmatch(found):
        return True
    if len(found) == len(text):
        return len(found) > _SHORTEST
    return (before != "" and before in "'\"`" and after in (before, "\\")) or text.endswith(
        "value=", 0, begin
    )
