"""The replay panel's fields: from a request, and back into one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from flightreel.core.spanformat import Json
from flightreel.schema.replays import Breakpoint, Replay, ReplayRequest
from flightreel_collector.errors import Conflict, Invalid, Problem
from flightreel_web.views.previews import pretty
from flightreel_web.views.problems import read_json, unfit_value

PAUSES = {
    "before": "Pause before",
    "after": "Pause after",
    "before:model": "Before models of",
    "after:model": "After models of",
    "before:tool": "Before tools of",
    "after:tool": "After tools of",
}


@dataclass(frozen=True)
class Rule:
    """One row of the panel: a call that is allowed or stubbed, or a breakpoint."""

    kind: str
    """`allow`, `stub`, `reuse` (a recorded call's reply), or a key of PAUSES."""
    name: str
    text: str = ""
    """A stub's result, as JSON."""


def rules_of(request: ReplayRequest) -> Iterator[Rule]:
    yield from (Rule("allow", name) for name in request.allow)
    for name, result in request.stubs.items():
        yield Rule("reuse", name) if _reuses(name, result) else Rule("stub", name, pretty(result))
    for point in request.breakpoints:
        yield Rule(kind if (kind := f"{point.when}:{point.kind}") in PAUSES else point.when, point.node)


def read_rules(fields: ImmutableMultiDict[str, str]) -> dict[str, Any]:
    """As the fields of a request. A forecast is asked for without the stubs' results."""
    allow, breakpoints = [], []
    stubs: dict[str, Json] = {}
    results = enumerate(fields.getlist("stub"))
    for kind, typed in zip(fields.getlist("rule"), fields.getlist("rule_name"), strict=False):
        index, text = next(results, (0, "null")) if kind == "stub" else (0, "")
        if not (name := typed.strip()):
            continue
        if kind == "allow":
            allow.append(name)
        elif kind == "reuse":
            stubs[name] = None
        elif kind == "stub":
            if name in stubs and "stub" in fields:
                raise Invalid(f"{name} has two stubs. Remove one.")
            stubs[name] = read_json(text, f"The stub for {name}", "stub", index)
        else:
            when, _, calls = kind.partition(":")
            breakpoints.append(Breakpoint.model_validate({"node": name, "when": when, "kind": calls or None}))
    return {"allow": allow, "stubs": stubs, "breakpoints": breakpoints}


def read_request(fields: ImmutableMultiDict[str, str]) -> ReplayRequest:
    replaces = "output" if fields.get("change") == "output" else "input"
    named = {name: fields[name] for name in ("run_id", "step_id", "graph_id") if name in fields}
    chosen = {name: fields[name] for name in ("scope", "runner_id", "time_limit") if fields.get(name)}
    value: Json = {} if replaces == "output" else None
    if replaces in fields:
        value = read_json(fields[replaces], "The result" if replaces == "output" else "The input", replaces)
        if value is None and replaces == "output":
            raise Invalid("A result cannot be replaced with null. Stub the call instead.")
    return ReplayRequest.model_validate(
        {"node": fields.getlist("node") or None, "live_models": "live_models" in fields, replaces: value}
        | {"lines": "lines" in fields}
        | named
        | chosen
        | read_rules(fields)
    )


def refusal_of(replay: Replay) -> Problem:
    """What its runner said, placed at the value that it is about."""
    request, text = replay.request, replay.error or "The runner refused this replay."
    if not (unfit := replay.unfit):
        return Conflict(text)
    typed = [stub for stub in request.stubs.items() if not _reuses(*stub)]
    for index, (name, result) in enumerate(typed):
        if name == unfit.stub:
            return unfit_value(text, unfit, result, "stub", index)
    if unfit.stub:
        return Conflict(text)
    if request.output is not None:
        return unfit_value(text, unfit, request.output, "output")
    return Conflict(text) if request.input is None else unfit_value(text, unfit, request.input, "input")


def _reuses(name: str, result: Json) -> bool:
    """A stub of null under a step's id stands for that step's recorded reply."""
    return result is None and re.fullmatch(r"[0-9a-f]{16}", name) is not None
