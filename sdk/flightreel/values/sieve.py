"""One pass over a text that says whether any default rule could mask something in it.

The rules search a text a dozen times, and nearly all text has nothing for them. Python's `re` would
take longer over their signs than they take themselves, so this uses Rust's engine, which pydantic
brings along. It reads each byte once, whatever the text, and does not let go of the interpreter's lock.
"""

from collections.abc import Callable, Iterable


def sieve(signs: Iterable[str]) -> Callable[[bytes], bool]:
    """Whether well-formed UTF-8 holds one of these patterns, which cannot look ahead or behind."""
    from pydantic_core import SchemaValidator, core_schema  # not before there is a long text

    schema = core_schema.str_schema(pattern="|".join(signs), regex_engine="rust-regex", strict=False)
    return SchemaValidator(schema).isinstance_python


def any_of(texts: Iterable[str], *, between: str = "") -> str:
    """A pattern for these texts, with what may stand between their characters."""
    spelled = (between.join(rf"\x{{{ord(character):x}}}" for character in text) for text in texts)
    return f"(?:{'|'.join(spelled)})"
