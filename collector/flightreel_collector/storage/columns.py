"""Column types that behave alike on both databases."""

from sqlalchemy import Dialect, Text, TypeDecorator
from sqlalchemy.types import TypeEngine


class Label(TypeDecorator[str]):
    """Text from outside, without the characters that a database cannot take. It sorts by code point."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[str]:
        return Text(collation="C") if dialect.name == "postgresql" else Text()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


MAX_NS = 2**63 - 1
