"""The picture of an agent: its tools and guardrails, and the agents that it can hand off to."""

import functools
import hashlib
import sys
import weakref
from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple

import orjson

from flightreel.core import heap, spanformat
from flightreel.core.spanformat import Kind
from flightreel.values.code_hashes import source_part
from flightreel.values.fingerprint import code_hash
from flightreel.values.names import importable_name

_START, _END = "__start__", "__end__"
_UNNAMED = "agent"
_MAX_NAMES = 100


class Part(NamedTuple):
    name: str
    code: Any
    """Its function, if it has one."""


class Outline(NamedTuple):
    """One agent, as its framework's integration sees it."""

    name: str
    instructions: tuple[Any, ...] = ()
    """Texts and functions."""
    tools: tuple[Part, ...] = ()
    handoffs: tuple[Any, ...] = ()
    """The framework's own agents."""
    input_guardrails: tuple[Part, ...] = ()
    output_guardrails: tuple[Part, ...] = ()
    ends_with_text: bool = True
    """Whether a reply of plain text from its model is its result."""


Outliner = Callable[[Any], Outline]


def team(first: Any, outline: Outliner) -> list[tuple[Any, Outline]]:
    """`first`, then every agent that hand-offs lead to."""
    found, seen = [(first, outline(first))], {id(first)}
    for _, each in found:
        for other in each.handoffs:
            if id(other) not in seen:
                seen.add(id(other))
                found.append((other, outline(other)))
    return found


def attributes(first: Any, outline: Outliner) -> dict[str, Any]:
    """Agents may be changed or cloned for each request, so the text is cached by what it is made of."""
    members = team(first, outline)
    names = {id(agent): each.name for agent, each in members}
    key = tuple(
        each._replace(
            instructions=tuple(map(_code, each.instructions)),
            handoffs=tuple(names[id(other)] for other in each.handoffs),
        )
        for _, each in members
    )
    try:
        text = _text(key)
    except TypeError:  # a tool that is an object without a hash
        text = _text.__wrapped__(key)
    return {spanformat.GRAPH: text, spanformat.GRAPH_MODULE: home(first).module}


def _code(part: Any) -> str:
    return part if isinstance(part, str) else source_part(code_hash(part))


@functools.lru_cache(maxsize=256)
def _text(members: tuple[Outline, ...]) -> str:
    nodes: dict[str, dict[str, Any]] = {}
    edges: dict[tuple[str, str], bool] = {}

    def add(parts: tuple[Part, ...], kind: Kind) -> list[str]:
        for name, code in parts:
            nodes.setdefault(name, {"name": name, "kind": kind, "code": code and code_hash(code)})
        return [part.name for part in parts]

    for agent in members:
        code = hashlib.blake2b(ascii(agent.instructions).encode(), digest_size=8).hexdigest()
        nodes[agent.name] = {"name": agent.name, "code": code}
    for check in add(members[0].input_guardrails, Kind.NODE) or [_START]:
        edges[_START, check] = edges[check, members[0].name] = False
    for agent in members:
        for tool in add(agent.tools, Kind.TOOL):
            edges[agent.name, tool], edges[tool, agent.name] = True, False
        edges.update({(agent.name, other): True for other in agent.handoffs})
        for check in add(agent.output_guardrails, Kind.NODE) or [_END]:
            edges[agent.name, check], edges[check, _END] = True, False
    drawn = [{"source": a, "target": b, "conditional": maybe} for (a, b), maybe in edges.items() if a != b]
    return orjson.dumps({"nodes": list(nodes.values()), "edges": drawn}).decode()


class Home(NamedTuple):
    name: str
    module: str


_homes: dict[int, Home] = {}
_misses: Counter[str | None] = Counter()
_by_name: dict[str | None, Home] = {}


def home(agent: Any, name_of: Callable[[Any], str | None] = attrgetter("name")) -> Home:
    """Its name and the module that holds it, which are the same in the application and in a runner."""
    if id(agent) not in _homes:
        name, module = _find_home(agent, name_of)
        # The collector takes a graph without a module for another producer's.
        _homes[id(agent)] = Home(name, module or importable_name(type(agent).__module__))
        weakref.finalize(agent, _homes.pop, id(agent), None).atexit = False
    return _homes[id(agent)]


def _find_home(agent: Any, name_of: Callable[[Any], str | None]) -> Home:
    """A search takes milliseconds, so it is given up for agents that are built for each request."""
    name = name_of(agent)
    if name in _by_name or len(_misses) >= _MAX_NAMES:
        return _by_name.get(name) or Home(name or _UNNAMED, "")
    variable, module = _search(lambda value: value is agent)
    if variable:
        return Home(name or variable, module)
    if name:  # it may be a clone
        module = _search(lambda value: type(value) is type(agent) and name_of(value) == name)[1]
    found = Home(name or _UNNAMED, module)
    _misses[name] += 1
    if name or _misses[name] >= _MAX_NAMES:
        _by_name[name] = found
    return found


def _search(fits: Callable[[Any], Any]) -> tuple[str, str]:
    """A module is listed once its import ends, so the one that defines a value precedes its importers."""
    for name, module in sorted(sys.modules.copy().items(), key=lambda item: item[0] == "__main__"):
        if type(module) is ModuleType and name.partition(".")[0] not in sys.stdlib_module_names:
            for variable, value in vars(module).copy().items():
                if fits(value):
                    return variable, importable_name(name)
    return "", ""


def alive(base: type) -> list[Any]:
    return heap.instances_of(*heap.with_subclasses(base))
