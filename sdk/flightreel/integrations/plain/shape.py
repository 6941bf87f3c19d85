"""The nodes that a graph function can reach by name. Their order is only known once it runs."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind
from flightreel.integrations.plain.function import Function, alive
from flightreel.values.fingerprint import code_hash

_START, _END = "__start__", "__end__"
_attributes: WeakKeyDictionary[Function, dict[str, str]] = WeakKeyDictionary()


def attributes(graph: Function) -> dict[str, str]:
    if graph not in _attributes:
        _attributes[graph] = {
            spanformat.GRAPH: orjson.dumps(describe(graph)).decode(),
            spanformat.GRAPH_MODULE: values.module_name(graph.fn),
        }
    return _attributes[graph]


def describe(graph: Function, *, schemas: bool = False, inside: tuple[Function, ...] = ()) -> dict[str, Any]:
    """A `Shape`, as a dict: recording does not load pydantic."""
    nodes = []
    for name, function in nodes_of(graph).items():
        node: dict[str, Any] = {"name": name, "code": code_hash(function.fn)}
        if function.kind is Kind.GRAPH and function not in (graph, *inside):
            node["subgraph"] = describe(function, schemas=schemas, inside=(*inside, graph))
        nodes.append(node | schemas_of(function) if schemas else node)
    pairs = [pair for node in nodes for pair in ((_START, node["name"]), (node["name"], _END))]
    edges = [{"source": a, "target": b, "conditional": True} for a, b in pairs]
    return {"nodes": nodes, "edges": edges, "code": code_hash(graph.fn)}


def schemas_of(function: Function) -> dict[str, Any]:
    return {
        "input_schema": values.json_schema(function.input_type),
        "output_schema": values.json_schema(function.output_type),
    }


def nodes_of(graph: Function) -> dict[str, Function]:
    """By name, through nodes and the application's undecorated functions, but not into other graphs."""
    found: dict[str, Function] = {}
    package, owner = _package(graph.fn), graph.owner
    methods = [each for each in list(alive) if each.kind is not Kind.TOOL and each.receiver]
    pending: list[Any] = [inspect.unwrap(graph.fn)]
    seen = {id(pending[0]), id(graph.fn)}
    for fn in pending:
        for value in _named_by(fn, owner, methods) if isinstance(fn, FunctionType) else ():
            function = Function.of(value)
            if function and function.kind is not Kind.TOOL and function is not graph:
                found.setdefault(function.name, function)
            if function is None or function.kind is Kind.NODE:
                inner = inspect.unwrap(value) if type(value) is FunctionType else None
                if inner and id(inner) not in seen and (function or _package(inner) == package):
                    seen.add(id(inner))
                    pending.append(inner)
    return found


def _named_by(fn: FunctionType, owner: type | None, methods: list[Function]) -> Iterator[Any]:
    names = list(dict.fromkeys(_names(fn.__code__)))
    reached = [fn.__globals__[name] for name in names if name in fn.__globals__]
    for cell in fn.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            reached.append(cell.cell_contents)
    for value in reached:
        if type(value) in (dict, list, tuple) and len(value) <= 200:  # a table of steps
            yield from list(value.values() if type(value) is dict else value)
        elif type(value) is ModuleType:
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield value
    for name in names:
        if member := owner and inspect.getattr_static(owner, name, None):
            yield member.__func__ if isinstance(member, staticmethod | classmethod) else member
        else:  # a method of some other object, whose class the code does not say
            yield from (
                each.wrapper
                for each in methods
                if each.qualname.endswith(f".{name}") and each.kind is Kind.NODE
            )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _package(fn: Any) -> str:
    return str(getattr(fn, "__module__", "")).partition(".")[0]
