"""Column types that behave alike on both databases."""

from typing import Any

from sqlalchemy import Dialect, FunctionElement, Text, TypeDecorator, func
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine


class Label(TypeDecorator[str]):
    """Text from outside, without the characters that a database cannot take. It sorts by code point."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[str]:
        return Text(collation="C") if dialect.name == "postgresql" else Text()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class SameLabel(FunctionElement[bool]):
    """Of a column and a value. On Postgres it also compares their hashes, which is what an index holds."""

    inherit_cache = True


@compiles(SameLabel)
def _same_label(element: SameLabel, compiler: SQLCompiler, **options: Any) -> str:
    column, value = element.clauses
    same = column == value
    if compiler.dialect.name == "postgresql":
        same &= func.hashtext(column) == func.hashtext(value)
    return f"({compiler.process(same, **options)})"


MAX_NS = 2**63 - 1
