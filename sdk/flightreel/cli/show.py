"""`flightreel show`."""

from collections import Counter

import click

from flightreel.cli import Refusal
from flightreel.cli.connection import endpoint_option, locate, recording_in_file, run_option
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Status
from flightreel.schema.data_calls import Query
from flightreel.schema.line_reading import StepLines
from flightreel.schema.mermaid import mermaid
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Shape, StepDetail
from flightreel.text import feedback, terminal
from flightreel.text.lines import logs_text, step_text
from flightreel.text.steps import gathered_tree, label, marks, query_lines, status_of


@click.command(
    epilog="""\b
Examples:
  flightreel show 7f3a
  flightreel show 7f3a --step tools#3
  flightreel show bug.jsonl
  flightreel show 7f3a --mermaid > run.mmd"""
)
@click.argument("run")
@run_option
@click.option("--step", metavar="STEP", help="One step's input and output: an id, a name, or name#3.")
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print the graph and the path taken as Mermaid.")
@endpoint_option
@terminal.json_option
def show(
    run: str, run_in_file: str | None, step: str | None, as_mermaid: bool, endpoint: str | None, as_json: bool
) -> None:
    """Show one run's steps, or one step. RUN is an id, a unique prefix, a page's URL or a file."""
    recording, page = recording_in_file(run, run_in_file), None
    if recording is None:
        located = locate(run, endpoint)
        recording, step = located.client.recording(located.run), step or located.step
        page = located.client.page_url(f"/runs/{recording.run.id}")
    if step and not as_mermaid:
        detail = recording.detail(recording.find(step))
        if page:
            located.client.load_lines([detail])
        return terminal.print_json(detail) if as_json else click.echo(_step(detail, recording))
    if as_json:
        return terminal.print_json(recording.run)
    if as_mermaid:
        return click.echo(_mermaid(recording))
    said = feedback.about_run(located.client, recording.run) if page else map(str, recording.run.scores)
    return click.echo(
        "\n".join([_run(recording), *map(terminal.plain, said), *([terminal.dim(page)] if page else [])])
    )


def _run(recording: RecordedRun) -> str:
    run = recording.run
    facts = {
        "started": f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S %Z}",
        "took": terminal.duration(run.duration_ms),
        "tokens": f"{run.prompt_tokens} in, {run.completion_tokens} out",
        "service": run.service,
        "thread": run.thread_id,
        "code": run.code_version,
        "replay of": run.replay_of,
        "external id": ", ".join(run.external_ids),
    }
    rows = [
        [
            label(step.name, recording.visits[step.id], depth),
            step.kind,
            terminal.word(step.status),
            terminal.duration((step.end_ns - step.start_ns) / 1e6) if step.end_ns else "",
            str(step.prompt_tokens + step.completion_tokens or ""),
            step.id,
            ", ".join(filter(None, (marks(step), more))),
        ]
        for step, depth, more in gathered_tree(recording)
    ]
    parts = [
        f"{click.style(terminal.line(run.name), bold=True)} {run.id} {status_of(run)}\n"
        + " · ".join(f"{name} {terminal.line(value, 60)}" for name, value in facts.items() if value),
        terminal.table(("STEP", "KIND", "STATUS", "TOOK", "TOKENS", "ID", ""), rows),
    ]
    if failed := [step for step in recording.steps if step.status is Status.FAILED]:
        cause = recording.detail(min(failed, key=lambda step: step.end_ns or 0))
        parts.append(f"{terminal.line(cause.name)} failed: {terminal.line(cause.state.error, 600)}")
    return "\n\n".join(parts)


def _step(step: StepDetail, recording: RecordedRun) -> str:
    lines = [f"{click.style(terminal.line(step.name), bold=True)} {step.kind} {terminal.word(step.status)}"]
    if query := Query.of(step, most_rows=50):
        lines += ["", *query_lines(query)]
    else:
        for title, value in (("Input", step.state.input), ("Output", step.state.output)):
            lines += [f"\n{title}:", terminal.block(value, longest=400)]
    if step.logs:
        lines += ["\nLogs:", *logs_text(step.logs)]
    if step.trace:
        lines += ["", *step_text(StepLines(step), recording)]
    if step.state.error:
        lines += ["\nError:", terminal.plain(step.traceback or step.state.error)]
    return "\n".join(lines)


def _mermaid(recording: RecordedRun) -> str:
    shape = recording.detail(recording.root).attributes.get(spanformat.GRAPH)
    if not shape:
        raise Refusal(f"Run {recording.run.id} holds no graph: its producer recorded only spans.")
    nodes = [step for step in recording.steps if step.kind is not Kind.GRAPH]
    failed = [step.name for step in nodes if step.status is Status.FAILED]
    return mermaid(Shape.model_validate(shape), Counter(step.name for step in nodes), failed)
