"""Repeats an exported replay in this process, and leaves the process as it was."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

from flightreel import bootstrap, values
from flightreel.core.errors import Unanswered
from flightreel.core.spanformat import Json
from flightreel.engine.app import App, load_app
from flightreel.engine.loading import parts_of
from flightreel.engine.local import replay_here
from flightreel.fence import early_sqlite
from flightreel.integrations import replayers
from flightreel.replay.session import Session
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Decision, Outcome, Question
from flightreel.testing import fresh_import, shared_import
from flightreel.testing.case import Case
from flightreel.testing.result import Replayed, differences, failed_code, observe


class TestFailed(Exception):
    """The replay did not end as the recorded one did. Its cause is the application's error, if any."""

    __test__ = False


class _Script:
    """Decides as the person did."""

    def __init__(self, case: Case) -> None:
        self.session: Session | None = None
        self._rulings: dict[tuple[str, str, str], deque[Decision]] = defaultdict(deque)
        for ruling in case.rulings:
            decision = Decision(action=ruling.action, value=ruling.value)
            self._rulings[ruling.reason, ruling.name, ruling.when].append(decision)

    def started(self, session: Session) -> None:
        self.session = session

    def ask(self, question: Question) -> Decision:
        if waiting := self._rulings[question.reason, question.name, question.when]:
            return waiting.popleft()
        if question.reason == "breakpoint":
            return Decision(action="continue")
        assert self.session
        return self.session.stop(
            Unanswered(f"The recording has no answer for the {question.reason} at {question.name}.")
        )


def run_case(
    case: Case,
    app: str,
    near: Path,
    stubs: Mapping[str, Json] | None = None,
    refresh_into: Path | None = None,
) -> Replayed:
    """APP is looked for from the current folder, then in `near` and above it."""
    recording, decider = case.recording(), _Script(case)
    request = case.request.model_copy(update={"stubs": case.request.stubs | values.encode(dict(stubs or {}))})
    early_sqlite.connections()
    with _loaded(app, near, recording) as loaded, nullcontext() if refresh_into else early_sqlite.refused():
        outcome, steps = replay_here(
            request, loaded, recording, decider, offline=not refresh_into, on_start=decider.started
        )
    session = decider.session
    by_application = bool(
        session and session.error and not (session.stopped and session.stopped.ending != "ok")
    )
    replayed = Replayed(steps, outcome.output, outcome.error) if steps else None
    ended = outcome.status == "ok" or (outcome.status == "failed" and by_application and case.fails)
    cause = _first_cause(case, steps, outcome) if steps else []
    if cause or not (ended and steps and replayed):
        lines = [*cause, *(differences(replayed, case.facts) if replayed else ())]
        lines += [] if ended and cause else [_why(outcome, by_application, advise=not cause)]
        raise TestFailed("\n".join(lines)) from session.error if session and by_application else None
    if refresh_into:
        refresh_into.write_text(_refreshed(case, recording, steps, replayed).text(), encoding="utf-8")
    return replayed


def _first_cause(case: Case, steps: RecordedRun, outcome: Outcome) -> list[str]:
    """A new failure that the application swallowed. Whatever went wrong later may follow from it."""
    if case.failed_steps is None:
        return []
    for step in failed_code(steps):
        error = steps.detail(step).state.error or ""
        message = error.partition(": ")[2] or error
        if step.name not in case.failed_steps and not (outcome.error and message in outcome.error):
            return [f"{step.name} failed, and the application went on: {error}"]
    return []


def _why(outcome: Outcome, by_application: bool, *, advise: bool) -> str:
    error = outcome.error or f"The replay ended {outcome.status}."
    if by_application:
        return f"The application raised {error}"
    if not advise:
        return f"After that: {error}"
    if outcome.paused_for == "held" or outcome.advice or " for the held at " in error:
        return f"{error} A test never runs a call that may act: answer it with stubs={{NAME: result}}."
    advice = " If that is meant, record it with `pytest --flightreel-refresh`."
    return error + advice * ("is not answered by the recording" in error)


def _refreshed(case: Case, recording: RecordedRun, steps: RecordedRun, replayed: Replayed) -> Case:
    from flightreel.testing.trimming import Trimmer

    parts = Trimmer(recording, steps, recording.find(case.request.step_id or ""), again=True).parts()
    facts = [now for fact in case.facts if (now := observe(replayed, fact))]
    return case.model_copy(update={"parts": parts, "facts": facts})


@contextmanager
def _loaded(spec: str, near: Path, recording: RecordedRun) -> Iterator[App]:
    first = parts_of(spec)[0].partition(":")[0]
    module = first.partition(".")[0]
    names = [first] if first.endswith((".py", ".json")) else [module, f"{module}.py"]
    names += [f"src/{name}" for name in names]
    folders = [Path.cwd(), near.resolve(), *near.resolve().parents]
    home = next((each for each in folders if any((each / name).exists() for name in names)), Path.cwd())
    searched = list(sys.path)
    try:
        with (
            bootstrap.briefly_replaying(),
            chdir(home),
            shared_import.for_exported_test(home),
            fresh_import.for_this_recording(home) as is_fresh,
        ):
            older = {id(graph.source): graph for graph in (replayers.graphs() if is_fresh else ())}
            app = load_app(spec, upcoming=lambda: recording)
            app.graphs = [graph for graph in app.graphs if id(graph.source) not in older] or app.graphs
            yield app
    finally:
        sys.path[:] = searched
