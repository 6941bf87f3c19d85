"""A file's source without its secrets. Only literals and comments are masked, and no line moves."""

import ast
import io
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flightreel import values
from flightreel.lines.code import File

_LOOK_UPS = ("get", "getenv", "setdefault", "pop", "putenv", "setenv", "add_header")


def secrets_in(file: File) -> set[Any]:
    """The literals that a name gives away, as in `PASSWORD = "x"`. The run then knows them as secrets."""
    found = set()
    for node in ast.walk(file.tree):
        for name, value in _named_values(node):
            if not values.is_ordinary_key(name):
                found |= {each for each in _literals(value) if _is_masked({name: each})}
        if isinstance(node, ast.Dict | ast.List | ast.Tuple):
            with suppress(ValueError, TypeError, RecursionError):
                if values.names_a_secret(container := _as_data(node)):
                    values.encode(container)
    return found


def masked_lines(file: File, secrets: set[Any]) -> list[str]:
    """No lines at all, if it cannot be told where the literals are."""
    text = "".join(file.lines)
    starts = [0, 0]
    for line in file.lines:
        starts.append(starts[-1] + len(line))
    pieces, done = list[str](), 0
    try:
        for kind, (row, column), (end_row, end_column) in _literal_places(text):
            begin, end = starts[row] + column, starts[end_row] + end_column
            pieces += text[done:begin], _masked_literal(kind, text[begin:end], secrets)
            done = end
    except (tokenize.TokenError, SyntaxError):
        return []
    return "".join([*pieces, text[done:]]).split("\n")


def _literal_places(text: str) -> Iterator[tuple[int, tuple[int, int], tuple[int, int]]]:
    depth, start = 0, (0, 0)
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        name = tokenize.tok_name[token.type]
        if name.endswith("STRING_START"):  # since Python 3.12, an f-string comes in parts
            depth, start = depth + 1, start if depth else token.start
        elif name.endswith("STRING_END"):
            depth -= 1
            if not depth:
                yield tokenize.STRING, start, token.end
        elif not depth and token.type in (tokenize.STRING, tokenize.NUMBER, tokenize.COMMENT):
            yield token.type, token.start, token.end


def _masked_literal(kind: int, literal: str, secrets: set[Any]) -> str:
    value = None
    if kind != tokenize.COMMENT:
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(literal)
    if value is not None and value in secrets:
        masked = f'"{values.MASK}"'
    elif kind == tokenize.NUMBER:
        return literal
    else:
        masked = values.mask_text(literal)
        # Escapes, or the quotes around it, may hide from the rules what the value itself shows.
        if masked == literal and type(value) is str and (inner := values.mask_text(value)) != value:
            masked = repr(inner)
    missing = literal.count("\n") - masked.count("\n")
    if missing < 0:
        return masked.replace("\n", " ", -missing)
    head, mask, tail = masked.partition(values.MASK)
    return head + mask + "\n" * missing + tail


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    pairs: list[tuple[Any, ast.AST | None]] = []
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=given)):
            pairs += zip(names, given, strict=False)
        case ast.Assign():
            pairs += [(target, node.value) for target in node.targets]
        case ast.AnnAssign() | ast.NamedExpr() | ast.AugAssign():
            pairs.append((node.target, node.value))
        case ast.keyword():
            pairs.append((node.arg, node.value))
        case ast.Dict():
            pairs += zip(node.keys, node.values, strict=True)
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[other]):
            pairs += [
                (a, b) for a, b in ((node.left, other), (other, node.left)) if type(a) is not ast.Constant
            ]
        case ast.Call(func=ast.Attribute(attr=called) | ast.Name(id=called), args=[name, default]):
            pairs += [(name, default)] * (called in _LOOK_UPS)
        case ast.arguments():
            pairs += zip(reversed([*node.posonlyargs, *node.args]), reversed(node.defaults), strict=False)
            pairs += zip(node.kwonlyargs, node.kw_defaults, strict=True)
    return ((found, value) for target, value in pairs if value and (found := _name_of(target)))


def _name_of(node: Any) -> str | None:
    match node:
        case str(name) | ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
            return name
        case ast.Constant(value=str(name)) | ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return None


def _literals(node: ast.AST) -> Iterator[Any]:
    """Those that the expression's value may be, or begin with. The name that it looks up is none."""
    parts: list[Any] = []
    match node:
        case ast.Constant(value=str() | bytes() | int()) if type(node.value) is not bool:
            yield node.value
        case ast.BoolOp():
            parts = node.values
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.BinOp(op=ast.Add()):
            parts = [node.left, node.right]
        case ast.List() | ast.Tuple() | ast.Set():
            parts = node.elts
        case ast.Call(func=ast.Attribute(attr=called) | ast.Name(id=called)):
            parts = [keyword.value for keyword in node.keywords if keyword.arg == "default"]
            if called in _LOOK_UPS or called.startswith("Secret") or called == "Field":
                parts += node.args[called in _LOOK_UPS :]
    for part in parts:
        yield from _literals(part)


def _is_masked(field: dict[str, Any]) -> bool:
    return bool(values.lossy_paths(values.encode(field)))


def _as_data(node: ast.Dict | ast.List | ast.Tuple) -> Any:
    def plain(item: ast.AST | None) -> Any:
        return item.value if isinstance(item, ast.Constant) else None

    if isinstance(node, ast.Dict):
        return {
            plain(key): plain(item) for key, item in zip(node.keys, node.values, strict=True) if plain(key)
        }
    return [plain(item) for item in node.elts]
