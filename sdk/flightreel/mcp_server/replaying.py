"""Runs a coding agent's replay. Nobody attends it and nothing is allowed, so no held call can run."""

import json
import os
import subprocess
import sys
import time

from flightreel.client import ApiError, Client
from flightreel.schema.batches import Batch
from flightreel.schema.replays import POLL_SECONDS, Replay, ReplayRequest

WAIT_SECONDS = 45
"""Clients commonly give a tool one minute."""


def on_runner(client: Client, request: ReplayRequest) -> Replay:
    replay = client.post(Replay, "/replays", request)
    deadline = time.monotonic() + WAIT_SECONDS
    while not replay.ended and time.monotonic() < deadline:
        replay = client.get(Replay, f"/replays/{replay.id}", wait=POLL_SECONDS)
    return replay


def in_child(client: Client, request: ReplayRequest, app: str | None) -> Replay:
    """A new process each time, so that it runs the code as the agent has just saved it."""
    options = [
        f"--from={request.step_id}",
        *([f"--app={app}"] if app else []),
        "--input=-",
        "--json",
        *["--only"] * (request.scope == "node"),
        *["--lines"] * request.lines,
        *["--live-models"] * request.live_models,
        *(f"--rehearse={name}" for name in request.rehearse),
        *(f"--stub={name}={json.dumps(answer)}" for name, answer in request.stubs.items()),
    ]
    arguments = ["replay", *options, "--", str(request.run_id)]
    return Replay.model_validate_json(_answer_of(client, arguments, json.dumps(request.input)))


def try_in_child(client: Client, step: str, options: dict[str, list[str]]) -> Batch:
    given = [f"--{name}={value}" for name, values in options.items() for value in values if value]
    return Batch.model_validate_json(
        _answer_of(client, ["try", "--json", *given, "--", *filter(None, [step])])
    )


def _answer_of(client: Client, arguments: list[str], given: str = "") -> bytes:
    done = subprocess.run(
        [sys.executable, "-m", "flightreel", *arguments],
        env=os.environ | {"FLIGHTREEL_ENDPOINT": client.endpoint, "FLIGHTREEL_API_KEY": client.api_key or ""},
        input=given.encode(),
        capture_output=True,
    )
    if not done.stdout:
        said = done.stderr.decode(errors="replace").strip()[-1500:]
        raise ApiError(said or f"The replay's process ended with status {done.returncode}.", 422)
    return done.stdout
