"""Where code looks something up by a name that it computes, as `getattr(self, f"do_{action}")` does."""

import ast
import functools
from collections.abc import Iterable
from typing import NamedTuple


class Lookup(NamedTuple):
    holder: str | None
    """The variable in which it looks: "" for its own module, and None for what no variable names."""
    start: str
    """The part of the name that is written out."""
    is_whole: bool
    is_import: bool = False

    def among(self, names: Iterable[str]) -> list[str]:
        if self.is_whole:
            return [name for name in names if name == self.start]
        return [name for name in names if name.startswith(self.start) and not name.startswith("__")]


@functools.lru_cache(maxsize=4096)
def lookups_in(definition: ast.AST) -> list[Lookup]:
    return [lookup for node in ast.walk(definition) if (lookup := _lookup(node))]


def _lookup(node: ast.AST) -> Lookup | None:
    match node:
        case ast.Call(ast.Name("getattr"), [holder, name, *_]):
            return Lookup(_variable(holder), *_written_part(name))
        case ast.Call(ast.Name("import_module") | ast.Attribute(attr="import_module"), [name]):
            return Lookup(None, *_written_part(name), is_import=True)
        case ast.Subscript(table, name) | ast.Call(ast.Attribute(table, "get"), [name, *_]):
            match table:
                case ast.Call(ast.Name("globals")):
                    return Lookup("", *_written_part(name))
                case ast.Call(ast.Name("vars"), [holder]) | ast.Attribute(holder, "__dict__"):
                    return Lookup(_variable(holder), *_written_part(name))
    return None


def _variable(holder: ast.expr) -> str | None:
    match holder:
        case ast.Name(name):
            return name
        case ast.Subscript(_, ast.Name("__name__")):  # sys.modules[__name__]
            return ""
    return None


def _written_part(name: ast.expr) -> tuple[str, bool]:
    match name:
        case ast.Constant(str(text)):
            return text, True
        case ast.JoinedStr([ast.Constant(str(text)), *_]) | ast.BinOp(ast.Constant(str(text)), ast.Add()):
            return text, False
    return "", False
