"""What the tools say: short lines of text, with steps named as the tools take them."""

import click

from flightreel import values
from flightreel.comparison import Comparison
from flightreel.core.spanformat import Json, Status
from flightreel.mcp_server.sizing import ANSWER, cut, fitted, page
from flightreel.schema.data_calls import Query
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Replay
from flightreel.schema.runs import Run, Step, StepDetail
from flightreel.text import files, terminal, verdict
from flightreel.text.lines import logs_text
from flightreel.text.steps import SHORT_ID, gathered_tree, label, marks, query_lines
from flightreel.values import paths

_TRACEBACK = 1200
_LOGS = 500
_MOST_CHANGES = 10


def run_line(run: Run) -> str:
    facts = [
        run.id[:SHORT_ID],
        run.status + f" ({run.failed_steps} failed steps)" * bool(run.failed_steps),
        "marked wrong" * run.marked_wrong,
        terminal.line(", ".join(map(str, run.scores)), 100),
        terminal.line(run.name, 40),
        f"{run.started_at:%Y-%m-%d %H:%M}Z",
        f"{run.step_count} steps",
        f"replay of {run.replay_of[:SHORT_ID]}" if run.replay_of else "",
        f"input: {terminal.line(run.input_preview, 100)}" if run.input_preview else "",
        f"answer: {terminal.line(run.output_preview, 100)}" if run.output_preview else "",
        f"error: {terminal.line(run.error_preview, 120)}" if run.error_preview else "",
    ]
    return " | ".join(filter(None, facts))


def run_outline(recording: RecordedRun, start: int, remarks: str = "") -> str:
    lines = [
        " ".join(filter(None, (label(step.name, recording.visits[step.id], depth), *_facts(step), more)))
        for step, depth, more in gathered_tree(recording)
    ]
    head = [run_line(recording.run)]
    if cause := recording.get(recording.run.cause_step_id):
        head.append(f"The failure began in {terminal.line(cause.name, 60)} (step {cause.id}).")
    head += [f"Resumed by run {later.run.id[:SHORT_ID]}." for later in recording.continuations[:1]]
    head += remarks.splitlines()
    return "\n".join([*head, *page(lines, start, ANSWER - 1500 - len(remarks))])


def step_text(step: StepDetail, path: str, start: int) -> str:
    whole = {"input": step.state.input, "output": step.state.output, "entry": step.entry, "exit": step.exit}
    whole |= {"traceback": step.traceback, "attributes": step.attributes}
    whole["logs"] = click.unstyle("\n".join(logs_text(step.logs)))
    if path:
        value = values.untagged(paths.get(whole, path))
        if not isinstance(value, str):
            return fitted(value, ANSWER)
        end = start + ANSWER - 200
        more = f"\n[{len(value) - end} more characters: call again with start={end}]"
        return value[start:end] + more * (end < len(value))
    lines = [f"{terminal.line(step.name, 60)} {' '.join(_facts(step))}"]
    if query := Query.of(step, most_rows=20):
        *shown, summary = map(click.unstyle, query_lines(query))
        lines += [cut("\n".join(shown), 4000), cut(summary, 1600)]
    else:
        lines += [f"{name}: {fitted(values.untagged(whole[name]), 2800)}" for name in ("input", "output")]
    if step.state.error:
        lines.append(f"error: {cut(step.state.error, 500)}")
    if step.logs:
        lines.append(f"logs, their end: {str(whole['logs'])[-_LOGS:]}")
    if step.traceback:
        lines.append(f"traceback, its end: {step.traceback[-_TRACEBACK:]}")
    return "\n".join(lines)


_AUTHORS = {
    "edit": " by a person before it ran",
    "pause": " during the pause",
    "caller": " outside its nodes",
}


def history_text(history: Json, start: int) -> str:
    lines = page(history["items"], start, text=_history_line)
    return "\n".join(lines) or "No step's state holds that path. Read a step to see its keys."


def _history_line(item: Json) -> str:
    return (
        f"{label(item['step']['name'], item['visit'], 0)} (step {item['step']['id']}) {item['kind']}"
        + _AUTHORS.get(item.get("by", ""), "")
        + "".join(f", or {other['name']} beside it" for other in item.get("beside", ())[:5])
        + ": "
        + _transition(item["kind"], item["before"], item["after"])
    )


def replay_text(replay: Replay, comparison: Comparison | None, start: int = 0) -> str:
    head = [f"Replay {replay.status}. Its run is {replay.run_id[:SHORT_ID]}."]
    if comparison is None and replay.verdict == "inconclusive":
        head.append(cut(replay.summary or "", 900))
    elif replay.error:
        head.append(cut(replay.error, 600))
    if replay.status == "paused":
        head.append(
            "Only a person can let a held call run. You can answer a tool without running it, in `stubs`, "
            "or name it in `rehearse` to run its code with the calls inside it served or held."
        )
    if not replay.ended:
        head.append("It has not ended: call read_diff later.")
    if replay.caveats:
        head.append(cut(verdict.caveats_text(replay.caveats), 700))
    if fenced := files.fence_text(replay):
        head.append(cut(fenced, 1000))
    if comparison is None:
        output = f"output: {fitted(values.untagged(replay.output), 4000)}"
        return "\n".join([*head, *[output] * (replay.status == "ok")])
    return "\n".join([*head, diff_text(comparison, start)])


def diff_text(comparison: Comparison, start: int) -> str:
    lines = []
    first = comparison.first_divergence
    # The first divergence explains the others, so it must be on the first page.
    for index, row in sorted(enumerate(comparison.rows), key=lambda pair: pair[0] != first):
        if not row.differs:
            continue
        statuses = " → ".join(step.status if step else "absent" for step in (row.original, row.replay))
        statuses += ", rehearsed" * bool(row.replay and row.replay.rehearsed)
        lines.append(f"{label(row.name, row.visit, 0)} ({row.kind}) {row.state}, {statuses}")
        if row.original_error != row.replay_error:
            lines.append(f"  error: {_transition('changed', row.original_error, row.replay_error)}")
        changes = [("output", change) for change in row.output_changes]
        changes += [("input", change) for change in row.input_changes]
        most = _MOST_CHANGES if index == first else _MOST_CHANGES // 2
        for part, change in changes[:most]:
            place = terminal.line(f"{part}.{change.path}".replace(f"{part}.[", f"{part}[").rstrip("."), 120)
            lines.append(f"  {place}: {_transition(change.kind, change.before, change.after)}")
        if (more := len(changes[most:]) + row.more_changes) > 0:
            lines.append(f"  [{more} more changes: read the step]")
    head = [terminal.line(comparison.summary, 900)]
    if comparison.code_changes:
        head.append(terminal.line("Code changed in: " + ", ".join(c.node for c in comparison.code_changes)))
    return "\n".join([*head, *page(lines, start, ANSWER - 2500)])


def _facts(step: Step) -> list[str]:
    status = "" if step.status is Status.OK else step.status.upper()
    return [fact for fact in (f"({step.kind})", step.id, status, click.unstyle(marks(step))) if fact]


def _transition(kind: str, before: Json, after: Json) -> str:
    old, new = (fitted(values.untagged(value), 300) for value in (before, after))
    return {"changed": f"{old} → {new}", "removed": f"{old} → absent"}.get(kind, new)
