"""The checks that `flightreel doctor` makes."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from flightreel import values
from flightreel.cli import asking, serverless
from flightreel.client import ApiError, Client
from flightreel.comparison import compare, judged
from flightreel.core import project_settings, spanformat, versions
from flightreel.core.errors import Refused, ReplayStopped
from flightreel.core.spanformat import Json, Kind
from flightreel.engine.app import App
from flightreel.engine.local import replay_here
from flightreel.fence import closing
from flightreel.integrations import registry, releases
from flightreel.integrations.builtin import NEWEST_TESTED
from flightreel.integrations.plain.execution import SELF
from flightreel.recording import folders, leftovers, refused
from flightreel.runner.watchdog import Watchdog
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, Replay, ReplayRequest
from flightreel.schema.runs import Step
from flightreel.text import verdict
from flightreel.values.reading import losses_in

_SECONDS_FOR_A_NODE = 120
_MOST_LINES = 12


@dataclass(frozen=True)
class Check:
    subject: str
    status: Literal["ok", "warning", "problem"]
    finding: str
    advice: list[str] = field(default_factory=list)


def settings() -> Iterator[Check]:
    chosen = project_settings.read()
    for path in (*chosen.paths, *filter(None, [chosen.env_file])):
        if not path.exists():
            yield Check("settings", "warning", f"[tool.flightreel] names {path}, which does not exist.")


def collector(client: Client) -> Iterator[Check]:
    """Raises `ApiError` if runs cannot be read."""
    client.send("GET", "/readyz", timeout=10)
    try:
        me = client.request("GET", "/me")
    except ApiError as error:
        raise ApiError(
            f"{client.endpoint} answers, but does not take the key. {error}", error.status
        ) from None
    if problem := versions.mismatch(runner=versions.own(), collector=me.get("version")):
        yield Check("collector", "problem", problem)
    else:
        yield Check("collector", "ok", f"{client.endpoint}, flightreel {me['version']}")
    if me["role"] is None:
        yield Check("key", "ok", "none is needed")
    elif "develop" in me["permissions"]:
        yield Check("key", "ok", f"{me['name']}, with the role {me['role']}")
    else:
        advice = ["Sign in with a developer's key: flightreel login"]
        yield Check("key", "problem", f"the role {me['role']} cannot start replays.", advice)


def spool(endpoint: str) -> Check:
    area = folders.area_of(endpoint)
    nearest = next(folder for folder in (area, *area.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)) or (
        nearest == area and not folders.is_ours(area)
    ):
        advice = ["Set FLIGHTREEL_SPOOL to a folder of your own."]
        return Check("spool", "problem", f"this user cannot record into {area}.", advice)
    waiting = sum(len(folder.names()) for folder in folders.folders_in(area)) + len(refused.files_in(area))
    if waiting:
        return Check(
            "spool", "warning", f"{waiting} files wait in {area}.", ["Deliver them: flightreel flush"]
        )
    if elsewhere := leftovers.waiting_elsewhere(endpoint):
        advice = ["If they are this application's, its FLIGHTREEL_ENDPOINT differs from this one."]
        return Check("spool", "warning", f"{elsewhere} runs wait for other collectors.", advice)
    return Check("spool", "ok", f"{area.parent}, nothing waits")


def fence() -> Check:
    if unfenced := closing.unfenced():
        return Check("fence", "warning", unfenced)
    return Check("fence", "ok", "Python and native code are fenced")


def libraries() -> Iterator[Check]:
    """Those that the application has imported."""
    try:
        registry.require_hooks()
    except Refused as refusal:
        yield Check("libraries", "problem", str(refusal))
        return
    names = sorted({registry.distribution(each) for each in registry.loaded() if each.versions})
    installed = {name: release for name in names if (release := releases.installed(name))}
    yield Check("libraries", "ok", ", ".join(map(" ".join, installed.items())) or "none needs hooks")
    for name, release in installed.items():
        if name in NEWEST_TESTED and releases.is_newer(release, NEWEST_TESTED[name]):
            yield Check(name, "warning", f"{release} is newer than {NEWEST_TESTED[name]}, the newest tested.")


def nodes(recording: RecordedRun, app: App) -> Iterator[Check]:
    """Each visit of each node, or the whole graph if it has none."""
    steps = [step for step in recording.steps if step.kind is Kind.NODE] or [recording.root]
    for step in steps:
        visit = recording.visits[step.id]
        name = f"{step.kind} {step.name}" + (f"#{visit}" if visit > 1 else "")
        if closing.has_refused():  # a client that the kernel has cut off would spoil the result
            yield Check(name, "problem", "not checked, since native code was stopped in an earlier node.")
        else:
            yield _replayed(name, recording, step, app)


def _replayed(name: str, recording: RecordedRun, step: Step, app: App) -> Check:
    request = ReplayRequest(run_id=recording.run.id, step_id=step.id, scope="node", attended=False)
    try:
        with Watchdog(asking.TerminalDecider(), _SECONDS_FOR_A_NODE, serverless.give_up) as watchdog:
            outcome, replayed = replay_here(
                request, app, recording, watchdog, offline=True, on_start=watchdog.started
            )
    except ReplayStopped as stop:
        outcome, replayed = Outcome(status=stop.ending, error=stop.cause, advice=stop.advice), None
    unjudged = Replay(
        **dict(outcome), id="", run_id="", request=request, graph_id="", created_at=datetime.now(UTC)
    )
    ended = judged(unjudged, recording, replayed)
    if ended.verdict == "reproduced":
        return Check(name, "ok", "reproduced")
    advice = [ended.advice] if ended.advice else []
    if replayed and outcome.status == "ok":
        compared = verdict.comparison_text(compare(recording, replayed, request, outcome.caveats))
        advice += [line for line in compared.splitlines()[1:] if line.strip()][:_MOST_LINES]
    advice += [f"{each.label}: {each.name}. {each.detail} {each.advice}".strip() for each in outcome.caveats]
    if any(each.kind in ("lost", "lossy") for each in outcome.caveats) or "replay_context" in str(
        ended.error
    ):
        advice += _glue(recording, step, str(ended.error))
    return Check(name, "problem", ended.error or ended.summary or outcome.status, advice)


def _glue(recording: RecordedRun, step: Step, error: str) -> list[str]:
    """The `replay_context` that supplies what the recording lacks."""
    root = recording.detail(recording.root)
    config = root.entry.get(spanformat.ENTRY_CONFIG)
    configurable = config.get("configurable") if isinstance(config, dict) else None
    sources = configurable, root.entry.get("context"), root.state.input, recording.detail(step).state.input
    lost = {key: _stand_in(source, key) for source in sources for key in _lost_keys(source)}
    # Today's instance supplies most attributes, so only one that the replay missed is named.
    if missed := [path for path, _ in values.lossy_paths(root.entry.get(SELF)) if f"`{path}`" in error]:
        lost[SELF] = f"an instance that has {missed[0]}"
    if not lost:
        return []
    entries = [f"    {json.dumps(key)}: ...,  # {what}" for key, what in lost.items()]
    return [
        "Add this to your init(), and fill in each value:",
        "replay_context=lambda config, context: {",
        *entries,
        "}",
    ]


def _lost_keys(source: Json) -> list[str]:
    paths = (re.match(r"\w+", path) for path, _ in values.lossy_paths(source))
    return [path[0] for path in paths if path]


def _stand_in(source: Json, key: str) -> str:
    losses = losses_in(source.get(key, source) if isinstance(source, dict) else source)
    return ", ".join(sorted(f"a live {cls}" if cls else f"it is {kind.strip('$')}" for kind, cls in losses))
