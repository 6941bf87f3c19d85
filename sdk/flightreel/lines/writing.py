"""Writes a step's lines as `schema.lines.Trace` reads them."""

from typing import Any
from weakref import WeakKeyDictionary

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.lines import source
from flightreel.lines.code import File, Function
from flightreel.lines.table import Table
from flightreel.lines.trace import GONE, Call, Moment, Trace
from flightreel.values import secret_memory

_VALUES = ("raised", "returned", "yielded")
_LONGEST_LINE = 1000

_sources: WeakKeyDictionary[File, tuple[list[str], set[str]]] = WeakKeyDictionary()
"""Each file's masked lines, and the secrets that it gave away."""


def attributes_of(trace: Trace) -> dict[str, Any]:
    moments = trace.moments.copy()  # a thread that outlives the step may still add one
    if not moments:
        return {}
    calls = _numbered(moment.call for moment in moments)
    functions = _numbered(call.function for call in calls)
    files = _numbered(function.file for function in functions)
    for file in files:
        _learn_secrets(file)
    table = Table()
    written = {
        "calls": [_call(call, functions[call.function], table) for call in calls],
        "moments": [_moment(moment, calls[moment.call], table) for moment in moments],
        "values": table.rows(),
        "functions": [_function(function, files[function.file]) for function in functions],
        "files": [_file(file, [each for each in functions if each.file is file]) for file in files],
        "left_out": trace.left_out,
        "broke_off": trace.broke_off,
    }
    return {spanformat.LINES: orjson.dumps(written).decode(), spanformat.LINE_COUNT: len(moments)}


def _numbered(things: Any) -> dict[Any, int]:
    return {thing: number for number, thing in enumerate(dict.fromkeys(things))}


def _learn_secrets(file: File) -> None:
    if file not in _sources:
        memory = secret_memory.SecretMemory()
        token = secret_memory.writing.set(memory)
        try:
            named = source.secrets_in(file)
            memory.settle()
            _sources[file] = source.masked_lines(file, named), memory.secrets()
        finally:
            secret_memory.writing.reset(token)
    secret_memory.remember(list(_sources[file][1]))


def _call(call: Call, function: int, table: Table) -> dict[str, Any]:
    arguments = {name: table.add_named(name, value) for name, value in call.arguments.items()}
    return {
        "function": function,
        "arguments": arguments,
        "globals": sorted(call.globals),
        "beside": call.beside,
    }


def _moment(moment: Moment, call: int, table: Table) -> dict[str, Any]:
    written: dict[str, Any] = {"call": call, "line": moment.line}
    if moment.changed:
        written["changed"] = {
            name: None if value is GONE else table.add_named(name, value)
            for name, value in moment.changed.copy().items()
        }
    if moment.facts:
        written |= moment.facts
        for name in _VALUES:
            if name in written:
                written[name] = table.add(written[name])
    return written


def _function(function: Function, file: int) -> dict[str, Any]:
    first, last = function.extent
    statements = function.file.statement_at
    ends = {line: line for line in sorted(function.uses) if first <= line <= last}
    for line in range(first, last + 1):
        if statements.get(line) in ends and function.file.lines[line - 1].strip()[:1] not in ("", "#"):
            ends[statements[line]] = line
    loops = [(start, end) for start, end in sorted(function.file.loops.items()) if start in ends]
    return {
        "name": function.name,
        "file": file,
        "first": first,
        "last": last,
        "statements": list(ends.items()),
        "loops": [] if function.is_comprehension else loops,
    }


def _file(file: File, functions: list[Function]) -> dict[str, Any]:
    """Only the functions that ran. Their literals may be secrets that the run has met elsewhere."""
    lines, memory = _sources[file][0], secret_memory.current()
    assert memory
    wanted = {line for each in functions for line in range(each.extent[0], each.extent[1] + 1)}
    shown = {}
    for number in sorted(wanted):
        text = memory.mask(lines[number - 1]) if number <= len(lines) else ""
        text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}… [cut]"
        shown[str(number)] = text.encode(errors="backslashreplace").decode()
    return {"path": values.mask_text(file.name).encode(errors="backslashreplace").decode(), "source": shown}
