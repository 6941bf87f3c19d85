"""Runs masking rules only on the texts that show a sign of them, which one pass finds out.

Python's `re` would take longer over all the signs than the rules take themselves. So this uses Rust's
engine, which pydantic brings along: it reads each byte once, and holds on to the interpreter's lock.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from flightreel.core.lazy import cached_property


class TextRule(NamedTuple):
    sign: str
    """`mask` is given only the texts in which this matches. It cannot look ahead or behind."""
    mask: Callable[[str], str]
    beyond_ascii: bool = False
    """Whether it is only for texts that are not ASCII."""


class Sieve:
    """Nothing is imported or compiled before there is text."""

    def __init__(self, rules: Sequence[TextRule]) -> None:
        self.rules = rules

    def mask(self, text: str, utf8: bytes) -> str:
        """`utf8` is the same text, and well formed."""
        if self._has_ascii_sign(utf8) or (not text.isascii() and self._has_other_sign(utf8)):
            for has_sign, mask in self._rules:
                if has_sign(utf8) and (masked := mask(text)) != text:
                    text, utf8 = masked, masked.encode(errors="replace")
        return text

    # The engine keeps 2 MB of states, and is ten times slower if text keeps leading to new ones. Signs
    # beyond ASCII would double the size of each, so they are apart. Keep long repetitions out of signs.

    @cached_property
    def _has_ascii_sign(self) -> Callable[[bytes], bool]:
        return _search("|".join(rule.sign for rule in self.rules if not rule.beyond_ascii))

    @cached_property
    def _has_other_sign(self) -> Callable[[bytes], bool]:
        return _search("|".join(rule.sign for rule in self.rules if rule.beyond_ascii))

    @cached_property
    def _rules(self) -> list[tuple[Callable[[bytes], bool], Callable[[str], str]]]:
        return [(_search(rule.sign), rule.mask) for rule in self.rules]


def _search(pattern: str) -> Callable[[bytes], bool]:
    from pydantic_core import SchemaValidator, core_schema

    schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex", strict=False)
    return SchemaValidator(schema).isinstance_python


def any_of(texts: Iterable[str]) -> str:
    """A sign for these texts."""
    return f"(?:{'|'.join(''.join(map(_escaped, text)) for text in sorted(texts))})"


def _escaped(character: str) -> str:
    return character if re.escape(character) == character else rf"\x{ord(character):02x}"
