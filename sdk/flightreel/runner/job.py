"""The one way in which a claimed replay is executed and reported."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from flightreel.client import ApiError, Client, patiently
from flightreel.core.errors import Refused, ReplayStopped
from flightreel.engine.app import App
from flightreel.engine.execute import execute
from flightreel.recording import flush
from flightreel.replay.decider import Decider
from flightreel.runner.pauses import CollectorDecider
from flightreel.runner.watchdog import Watchdog, heartbeats
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Job, Outcome
from flightreel.schema.runner_api import Original, Receipt, Report
from flightreel.schema.runs import StepDetail

PATIENCE_SECONDS = 120
"""How long a replay waits for a collector to come back, to read its recording or to report."""


def run_claimed(
    client: Client, job: Job, app: App, decider: Decider | None = None, pdb: bool = False
) -> Outcome:
    """Without a decider, questions go to the collector's inbox.

    Code that cannot be stopped in any other way is stopped by ending this process.
    """
    return run_and_ask_for_more(client, job, app, decider, pdb, more=lambda: False)[0]


def run_and_ask_for_more(
    client: Client, job: Job, app: App, decider: Decider | None, pdb: bool, more: Callable[[], bool]
) -> tuple[Outcome, Job | None]:
    """If `more` says so, also takes over the next replay of the same batch."""

    def give_up(reason: ReplayStopped) -> NoReturn:
        try:
            print(f"{reason} The code did not stop, so its process ends.", file=sys.stderr, flush=True)
            report(client, job.id, _stored(_ending(reason)))
        finally:
            os._exit(1)

    time_limit = math.inf if pdb else job.request.time_limit
    watchdog = Watchdog(decider or CollectorDecider(client, job.id), time_limit, give_up)
    may_act = bool(job.request.allow)
    with heartbeats(client, job.id, lambda reason: watchdog.stop(ReplayStopped(reason)), may_act=may_act):
        try:
            with watchdog:
                recording = read_recording(client, job)
                outcome = execute(job, app, recording, watchdog, pdb=pdb, on_start=watchdog.started)
        except ReplayStopped as stop:
            outcome = _ending(stop)
        outcome = _stored(outcome)
        return outcome, report(client, job.id, outcome, more=not watchdog.stopped and more()).next


def report(
    client: Client,
    replay_id: str,
    outcome: Outcome,
    *,
    more: bool = False,
    patience: float = PATIENCE_SECONDS,
) -> Receipt:
    if outcome.error:
        outcome.error = outcome.error.encode(errors="backslashreplace").decode()
    sent = Report(outcome=outcome, more=more)
    return patiently(lambda: client.post(Receipt, f"/runner/replays/{replay_id}/finish", sent), patience)


def _ending(stop: ReplayStopped) -> Outcome:
    return Outcome(status=stop.ending, error=stop.cause, advice=stop.advice)


def _stored(outcome: Outcome) -> Outcome:
    if flush(PATIENCE_SECONDS):
        return outcome
    error = f"The replay ended {outcome.status}, but the collector did not take all of its steps."
    return outcome.model_copy(update={"status": "unfinished", "error": error})


def read_recording(client: Client, job: Job) -> RecordedRun | None:
    def read(method: str, path: str = "", body: object = None) -> Any:
        whole = f"/runner/replays/{job.id}/recording{path}"
        try:
            return patiently(lambda: client.request(method, whole, body), PATIENCE_SECONDS)
        except ApiError as error:
            raise Refused(f"The recording could not be read: {error}") from error

    if not job.request.run_id:
        return None
    original = Original.model_validate(read("GET"))
    sent_ahead = {detail.id: detail for detail in original.details}

    def details(run_id: str, step_ids: Sequence[str]) -> list[StepDetail]:
        found = [sent_ahead[step_id] for step_id in step_ids if step_id in sent_ahead]
        if missing := [step_id for step_id in step_ids if step_id not in sent_ahead]:
            found += map(
                StepDetail.model_validate, read("POST", f"/{run_id}/steps", {"ids": missing})["items"]
            )
        return found

    def large_values(run_id: str, hashes: Sequence[str]) -> dict[str, str]:
        return dict(read("POST", f"/{run_id}/values", {"hashes": list(hashes)}))

    return RecordedRun(original.index, details, large_values)
