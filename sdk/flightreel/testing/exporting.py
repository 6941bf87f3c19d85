"""From a replay that came out right to a test and its recording. The CLI and the dashboard share it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from flightreel.calls.active import ENTRY_CODE
from flightreel.comparison import Comparison, compare
from flightreel.core.errors import UserError
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Breakpoint, Pause, Replay, ReplayRequest
from flightreel.schema.runs import Step
from flightreel.testing import personal_data
from flightreel.testing.assertions import Finder, Findings
from flightreel.testing.case import Case, Part, Ruling
from flightreel.testing.result import failed_code
from flightreel.testing.script import script
from flightreel.testing.trimming import Trimmer
from flightreel.values import paths
from flightreel.values.stable import volatile

_NO_NEW_CODE = (
    "No code that this replay ran has changed since the recording, so the test guards no fix: "
    "it passes on the old code too."
)


class NotExportable(UserError, ValueError):
    """The text is a sentence that says what to do."""


@dataclass
class ExportedTest:
    name: str
    script: str
    case: Case
    warnings: list[str]
    replaced: Mapping[str, int]
    """In how many places each detail stood."""
    suggestions: list[personal_data.Suggestion]

    @property
    def files(self) -> dict[str, str]:
        return {f"{self.name}.py": self.script, f"{self.name}.json": self.case.text()}

    def texts(self) -> list[str]:
        """Each text in the recording's values once, phrases first: what to read before it goes into git."""
        found = dict.fromkeys(personal_data.texts(list(_values(self.case))))
        return sorted(found, key=lambda text: text.isascii() and " " not in text and "@" not in text)


def require_ended(replay: Replay) -> None:
    if not replay.ended or replay.status not in ("ok", "failed"):
        raise NotExportable(
            f"This replay is {replay.status}. A test repeats one that ran to its end: answer or stub "
            "whatever is held, and export that replay."
        )


def export_test(
    replay: Replay,
    original: RecordedRun | None,
    replayed: RecordedRun,
    pauses: Sequence[Pause],
    app: str,
    replacements: Mapping[str, str],
) -> ExportedTest:
    require_ended(replay)
    request = replay.request
    if original is None:  # a mock start is its own original
        original, request = replayed, _from_recorded(request, replayed)
    chosen = original.detail(original.find(request.step_id or ""))
    for pause in pauses:  # a person may have edited a held call, but the code will ask what it asked
        if pause.reason == "held" and (held := replayed.get(pause.step_id)):
            replayed.detail(held).state.input = pause.value
    trimmer = Trimmer(original, replayed, chosen)
    case = Case.new(
        request=_repeatable(request, original, replayed, pauses),
        fails=replay.status == "failed",
        failed_steps=list(dict.fromkeys(step.name for step in failed_code(replayed))),
        rulings=_rulings(pauses),
        parts=trimmer.parts(),
    )
    finder = Finder(original, replayed, chosen, list(_values(case)))
    comparison = compare(original, replayed, request, replay.caveats)
    found = finder.find(comparison, replay.output, request.scope == "downstream")
    doubts = _doubts(original, replayed, comparison) if original is not replayed else []
    error = _steady_start(replay.error or "") if case.fails else None
    try:
        replacer = personal_data.Replacer(replacements)
        _replace_in_case(case, replacer)
        _replace_in_findings(found, replacer)
        error = replacer.value(error)
    except personal_data.BadReplacement as bad:
        raise NotExportable(str(bad)) from None
    case.facts = [fact for fact, _ in found.facts]
    name = f"test_{_identifier(chosen)}_{replayed.run.id[:8]}"
    summary = (
        "Replays a recorded run on today's code, offline: calls are served from the recording.\n\n"
        f"Exported from flightreel's run {replayed.run.id}.\n"
        "When prompts change, `pytest --flightreel-refresh` records the calls again.\n"
    )
    everything = [*_values(case), found.calls, *({fact.path: [fact.value, was]} for fact, was in found.facts)]
    return ExportedTest(
        name=name,
        script=script(name, app, found, error, summary),
        case=case,
        warnings=[*doubts, *_warnings(replay, replayed, trimmer.pinned_tools)],
        replaced=replacer.counts,
        suggestions=personal_data.suggestions(everything, replacements.values()),
    )


def _from_recorded(request: ReplayRequest, replayed: RecordedRun) -> ReplayRequest:
    named = (
        step for step in replayed.steps if step.kind is Kind.NODE and [step.name] == request.node_path[-1:]
    )
    where = {"run_id": replayed.run.id, "step_id": next(named, replayed.root).id}
    return request.model_copy(update=where | {"input": None})


def _repeatable(
    request: ReplayRequest, original: RecordedRun, replayed: RecordedRun, pauses: Sequence[Pause]
) -> ReplayRequest:
    """Nothing is allowed. Effects are not matched as calls are, so those that took place become stubs."""
    effects = [s for s in replayed.steps if s.kind is Kind.OTHER and s.origin and s.status is Status.OK]
    stubs = {step.name: step.state.output for step in replayed.details(effects)}
    # A stub by step id is in the recording now, as that call's reply.
    step_ids = {step.id for step in original.with_continuations()}
    stubs |= {name: answer for name, answer in request.stubs.items() if name not in step_ids}
    stops = {(each.name, each.when) for each in _rulings(pauses) if each.reason == "breakpoint"}
    return ReplayRequest(
        run_id=request.run_id,
        step_id=request.step_id,
        scope=request.scope,
        input=request.input,
        output=request.output,
        stubs=stubs,
        breakpoints=[Breakpoint(node=name, when=when) for name, when in sorted(stops)],
        attended=any(each.reason == "interrupt" for each in pauses) or bool(stops),
    )


def _rulings(pauses: Sequence[Pause]) -> list[Ruling]:
    """Answers to interrupts, and all that was decided at a breakpoint where something was changed."""
    rulings = [
        Ruling(
            reason=pause.reason,
            name=pause.name,
            when=pause.when,
            action="continue" if pause.decision.action == "step" else pause.decision.action,
            value=pause.decision.value,
        )
        for pause in pauses
        if pause.decision and not pause.decision.unfit and pause.reason != "held"
    ]
    changed = {(r.name, r.when) for r in rulings if r.action != "continue" or r.value is not None}
    return [each for each in rulings if each.reason == "interrupt" or (each.name, each.when) in changed]


def _doubts(original: RecordedRun, replayed: RecordedRun, comparison: Comparison) -> list[str]:
    """Signs that the replay came out right for a reason which the test cannot guard."""
    if comparison.first_divergence is None:
        return ["This replay changed nothing, so the test passes on the old code too."]
    first = comparison.rows[comparison.first_divergence]
    if first.kind not in CALL_KINDS or first.input_changes or not (first.original and first.replay):
        return [] if comparison.new_code else [_NO_NEW_CODE]
    then, now = original.detail(first.original), replayed.detail(first.replay)
    if now.origin is Origin.RECORDED or then.entry.get(ENTRY_CODE) != now.entry.get(ENTRY_CODE):
        return [] if comparison.new_code else [_NO_NEW_CODE]
    return [
        f"{first.name} gave another answer to the same call, and the test is served that answer. "
        "Unless your fix comes after it, the test passes on the old code too."
    ]


def _warnings(replay: Replay, replayed: RecordedRun, pinned_tools: list[str]) -> list[str]:
    warnings = [
        f"The fix changed the tool {name}, which ran live. The test serves that result until the tool's code "
        "changes, and then rehearses it. Export a replay that rehearsed it to have it run every time."
        for name in pinned_tools
    ]
    statements = {step.id for step in replayed.steps if step.kind is Kind.DATA}
    reads = (
        each.name
        for each in replay.caveats
        if each.kind == "live_read" and each.name.startswith("sql ") and each.step_id not in statements
    )
    return warnings + [
        f"The replay ran {name} live and did not record it, so the test fails there. Put the query in a "
        f"@flightreel.tool(read_only=True), or pass the rows to the test's replay in `stubs`."
        for name in dict.fromkeys(reads)
    ]


def _values(case: Case) -> Iterator[Json]:
    yield [case.request.input, case.request.output, case.request.stubs, [each.value for each in case.rulings]]
    for part in case.parts:
        yield from ([step.state.input, step.state.output, step.entry, step.exit] for step in part.steps)


def _replace_in_case(case: Case, replacer: personal_data.Replacer) -> None:
    request, replace = case.request, replacer.value
    request.input, request.output, request.stubs = replace([request.input, request.output, request.stubs])
    for ruling in case.rulings:
        ruling.value = replace(ruling.value)
    for part in case.parts:
        _replace_in_part(part, replacer)


def _replace_in_part(part: Part, replacer: personal_data.Replacer) -> None:
    for step in part.steps:
        if step.kind is Kind.HTTP:
            step.name = replacer.text(step.name)
        state = {name: replacer.value(getattr(step.state, name)) for name in ("input", "output", "error")}
        step.state = step.state.model_copy(update=state | {"node_key": step.name})
        step.entry, step.exit = (
            {name: replacer.value(json) for name, json in fields.items()}
            for fields in (step.entry, step.exit)
        )


def _replace_in_findings(found: Findings, replacer: personal_data.Replacer) -> None:
    for fact, _ in found.facts:
        parts = (replacer.text(part) if isinstance(part, str) else part for part in paths.split(fact.path))
        fact.path, fact.value = paths.join(tuple(parts)), replacer.value(fact.value)
    found.facts = [(fact, replacer.value(was)) for fact, was in found.facts]
    found.calls = {name: replacer.value(made) for name, made in found.calls.items()}
    found.calls_before = {name: replacer.value(made) for name, made in found.calls_before.items()}
    found.counts = replacer.value(found.counts)


def _steady_start(error: str) -> str:
    """Its first line, up to the first id, time or address in memory."""
    line = error.partition("\n")[0].partition(" at 0x")[0]
    return line[: min((line.index(text) for text in volatile(line)), default=len(line))]


def _identifier(step: Step) -> str:
    """A request's name may hold a customer's id."""
    name = "request" if step.kind is Kind.HTTP else step.name
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:40] or "replay"
