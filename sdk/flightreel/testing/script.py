"""Writes an exported test's Python. Recorded text reaches it only through `literal`."""

from collections.abc import Iterator

from flightreel.core.spanformat import Json
from flightreel.testing.assertions import Findings
from flightreel.testing.case import Fact
from flightreel.testing.excerpts import LONG, Containing, excerpt, first_difference, shortened

_WIDTH = 100
_INDENT = "    "


def script(name: str, app: str, found: Findings, error: str | None, summary: str) -> str:
    """`name` is an identifier, and `summary` is ours."""
    calls = shortened(found.calls, found.calls_before)
    facts = [(fact, shortened(fact.value, was), was) for fact, was in found.facts]
    groups = [
        [f"run = flightreel_replay({literal(name + '.json')}, app={literal(app)})"],
        [line for each in facts for line in _fact(*each)],
        [
            *(
                [f"assert {literal(excerpt(error, 0) if len(error) > LONG else error)} in run.error"]
                if error is not None
                else []
            ),
            *(_equals("run.path", found.path) if found.path is not None else []),
            *(line for tool, made in calls.items() for line in _equals(_calls(tool), made)),
            *(f"assert len({_calls(call)}) == {count}" for call, count in found.counts.items()),
        ],
    ]
    if not any(groups[1:]):
        groups.append(["assert not run.error"])
    body = "\n\n".join("\n".join(_INDENT + line for line in group) for group in groups if group)
    imports = "from unittest.mock import ANY\n\n" * _holds(calls, type(...))
    if _holds([calls, [value for _, value, _ in facts if not isinstance(value, Containing)]], Containing):
        imports += "from flightreel.testing.excerpts import Containing\n\n"
    return f'"""{summary}"""\n\n{imports}\ndef {name}(flightreel_replay):\n{body}\n'


def literal(value: Json) -> str:
    if isinstance(value, Containing):
        return f"Containing({literal(value.text)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str) and not {'"', "'"} & set(value):
        return f'"{repr(value)[1:-1]}"'
    return "ANY" if value is ... else repr(value)


def _calls(name: str) -> str:
    return f"run.calls({literal(name)})"


def _fact(fact: Fact, value: Json, was: Json) -> list[str]:
    arguments = [literal(fact.path)] * bool(fact.path or fact.absent)
    arguments += [f"of={literal(fact.step)}"] * bool(fact.step)
    if fact.absent:
        lines = [f"assert not run.has({', '.join(arguments)})"]
    elif isinstance(value, Containing):
        lines = [f"assert {literal(value.text)} in run.value({', '.join(arguments)})"]
        was = excerpt(was, first_difference(was, fact.value)) if isinstance(was, str) else was
    else:
        lines = _equals(f"run.value({', '.join(arguments)})", value)
    if was is ...:
        return lines
    before = literal(was)
    comment = f"# was {before[:70]}{'…' * (len(before) > 70)}"
    return [f"{lines[0]}  {comment}"] if len(lines) == 1 and _fits(lines[0] + comment) else [comment, *lines]


def _equals(subject: str, value: Json) -> list[str]:
    operator = "is" if value is None or isinstance(value, bool) else "=="
    return list(_laid_out(f"assert {subject} {operator} ", value, "", ""))


def _laid_out(before: str, value: Json, after: str, indent: str) -> Iterator[str]:
    line, inner = f"{indent}{before}{literal(value)}{after}", indent + _INDENT
    if _fits(line) or not value or not isinstance(value, dict | list | str):
        yield line
    elif isinstance(value, str):
        room = max(20, _WIDTH - len(inner) - 12)
        yield f"{indent}{before}("
        yield from (inner + literal(value[at : at + room]) for at in range(0, len(value), room))
        yield f"{indent}){after}"
    else:
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        yield f"{indent}{before}{opening}"
        for key, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
            yield from _laid_out("" if key is None else f"{literal(key)}: ", item, ",", inner)
        yield f"{indent}{closing}{after}"


def _fits(line: str) -> bool:
    return len(_INDENT + line) <= _WIDTH


def _holds(value: Json, kind: type) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, kind) or any(_holds(member, kind) for member in members)
