"""Finds what looks like customers' details, and replaces a detail alike wherever it stands."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, quote_plus

from flightreel.core.spanformat import Json
from flightreel.values.markers import CLASS, EXTRA, MASK, PRIVATE, SIZED, TYPE, UNSET, VALUE
from flightreel.values.redact_rules import EMAILS, PHONE_NUMBERS

MAX_REPLACEMENTS = 200
MAX_TEXT = 2000

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: repr(text)[1:-1],
    # Libraries disagree on which signs a URL may hold as they are.
    *(
        partial(spell, safe=safe)
        for safe in ("/", "", "!'()*", "!$&'()*+,/:;=@")
        for spell in (quote, quote_plus)
    ),
    html.escape,
    lambda text: html.escape(text).replace("&#x27;", "&#39;").replace("&quot;", "&#34;"),
)
_RESERVED = frozenset({TYPE, VALUE, CLASS, PRIVATE, UNSET, EXTRA, SIZED})
_NESTING = 3
"""JSON in a prompt, in a reply's JSON, in a body that is kept as text."""
# Inside JSON text and URLs, an escape such as \n or %20 separates words although it ends in a letter.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-f]{4}))"
_WORD_END = r"(?![A-Za-z0-9])"

_PERSONAL_KEY = re.compile(
    r"(?:^|_)(?:(?P<name>(?:first|last|full|given|family|user|customer|contact)_?name|surname|customer)"
    r"|(?P<address>address|street|postcode|zip)|(?P<phone>phone|mobile)|(?P<id>(?:user|customer)_?id|iban))$",
    re.IGNORECASE,
)
_STAND_INS = {
    "email": "customer{}@example.com",
    "phone": "+1 202 555 01{:02}",
    "name": "Customer {}",
    "address": "{} Example Street",
    "id": "customer-{}",
}
_MOST_SUGGESTIONS = 20


class BadReplacement(ValueError):
    pass


class Replacer:
    """Whole words only, in any case, and also as JSON text, HTML or a URL spells them."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        if len(replacements) > MAX_REPLACEMENTS:
            raise BadReplacement(f"At most {MAX_REPLACEMENTS} details can be replaced.")
        self.counts = Counter(dict.fromkeys(replacements, 0))
        self._exact: dict[str, tuple[str, str]] = {}
        for old, new in replacements.items():
            if not (old.strip() and new.strip()) or max(len(old), len(new)) > MAX_TEXT:
                raise BadReplacement(f"A detail and its stand-in each need 1 to {MAX_TEXT:,} characters.")
        for case in (str, str.lower, str.upper):
            for old, new in replacements.items():
                for text, stand_in in _spellings(case(old), case(new)).items():
                    self._exact.setdefault(text, (old, stand_in))
        self._any_case = {text.casefold(): found for text, found in reversed(self._exact.items())}
        longest_first = sorted(self._exact, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_as_word, longest_first)), re.IGNORECASE)

    def text(self, text: str) -> str:
        if not self._exact:
            return text
        return MASK.join(self._pattern.sub(self._stand_in, piece) for piece in text.split(MASK))

    def value(self, value: Json) -> Json:
        if not self._exact:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {
                key if key in _RESERVED else self.text(key): (
                    item if key in (TYPE, CLASS, UNSET) else self.value(item)
                )
                for key, item in value.items()
            }
        if type(value) is int and str(value) in self._exact:
            new = self.text(str(value))
            if not re.fullmatch(r"-?[1-9][0-9]{0,17}|0", new):
                raise BadReplacement(f"{value} is recorded as a number, so its stand-in must be one too.")
            return int(new)
        return value

    def _stand_in(self, found: re.Match[str]) -> str:
        known = self._exact.get(found[0]) or self._any_case.get(found[0].casefold())
        if known is None:
            return found[0]
        self.counts[known[0]] += 1
        return known[1]


@dataclass(frozen=True)
class Suggestion:
    text: str
    stand_in: str


def suggestions(values: Iterable[Json], taken: Iterable[str] = ()) -> list[Suggestion]:
    """Mail addresses, phone numbers and the values of telling fields. A name in a sentence is not found."""
    stand_ins = list(taken)
    seen: dict[tuple[int, str], Json] = {}
    kinds = {text: kind for value in values for text, kind in _details(value, "", seen)}
    fresh = [text for text in kinds if not any(new.casefold() in text.casefold() for new in stand_ins)]
    unused = {
        kind: (new for new in map(pattern.format, range(1, 1000)) if new not in stand_ins)
        for kind, pattern in _STAND_INS.items()
    }
    return [Suggestion(text, next(unused[kinds[text]])) for text in fresh[:_MOST_SUGGESTIONS]]


def texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in (TYPE, CLASS, UNSET)]
    if isinstance(value, list):
        yield from (text for item in value for text in texts(item))
    elif isinstance(value, str) and value.strip():
        yield value


def _details(value: Json, key: str, seen: dict[tuple[int, str], Json]) -> Iterator[tuple[str, str]]:
    """Steps share their large values, so what is in `seen` is not searched again."""
    if (id(value), key) in seen:
        return
    seen[id(value), key] = value
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _details(item, name, seen)
    elif isinstance(value, str) and MASK not in value:
        if (telling := _PERSONAL_KEY.search(key)) and 2 < len(value.strip()) <= 200 and value.isprintable():
            yield value.strip(), str(telling.lastgroup)
        yield from ((text, "email") for text in ("@" in value and EMAILS.findall(value)) or ())
        yield from ((text, "phone") for text in PHONE_NUMBERS.findall(value))


def _spellings(old: str, new: str) -> dict[str, str]:
    """The plainest first, since a spelling that leaves `old` as it is may not leave `new` so."""
    found = {old: new}
    for level in range(_NESTING):
        for text, stand_in in list(found.items()):
            for spell in _SPELLINGS[1:3] if level else _SPELLINGS:
                found.setdefault(spell(text), spell(stand_in))
    return found


def _as_word(text: str) -> str:
    start, end = (edge.isascii() and edge.isalnum() for edge in (text[0], text[-1]))
    return _WORD_START * start + re.escape(text) + _WORD_END * end
