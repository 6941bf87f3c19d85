"""Export as a test: a preview, replacements for customers' details, and the download."""

import io
import shlex
import zipfile
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from flightreel.testing.exporting import ExportedTest
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import replays, test_export
from flightreel_collector.errors import Invalid
from flightreel_collector.graphs import graphs
from flightreel_collector.roles import Principal
from flightreel_web.rendering import render, respond

router = APIRouter()

_PREVIEW_CHARACTERS = 300_000


class Choices(BaseModel):
    """Posted, so that customers' details stay out of URLs and logs."""

    app: str = Field(default="", max_length=1000)
    old: list[str] = []
    new: list[str] = []
    suggested: list[str] = []
    """The suggestions that were ticked, each as STAND_IN=DETAIL."""
    download: bool = False

    @property
    def replacements(self) -> dict[str, str]:
        ticked = (text.partition("=")[::-2] for text in self.suggested)
        typed = zip(self.old, self.new, strict=False)
        return {old.strip(): new.strip() for old, new in (*typed, *ticked) if old.strip()}


@router.get("/replays/{replay_id}/export")
def export_page(request: Request, collector: CollectorDep, who: Viewer, replay_id: str) -> Response:
    graph = graphs.get_graph(collector, replays.get_replay(collector, replay_id).graph_id)
    app = graph.connected[0].app if graph.connected else graph.module
    return _page(request, who, collector, replay_id, app, {})


@router.post("/replays/{replay_id}/export")
def export(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    replay_id: str,
    choices: Annotated[Choices, Form()],
) -> Response:
    app, replacements = choices.app.strip(), choices.replacements
    try:
        test = test_export.export_test(collector, replay_id, app, replacements)
        if not app:
            raise Invalid("Name the code that the test runs, such as agent.py or app.agent:graph.")
    except Invalid as error:
        return _page(request, who, collector, replay_id, app, replacements, problem=str(error))
    if choices.download and all(test.replaced.values()):
        response = respond(_archive(test), "application/zip")
        response.headers["Content-Disposition"] = f'attachment; filename="{test.name}.zip"'
        return response
    if choices.download:
        problem = "One of the details is not in the recording. Correct it or clear it, then download."
        return _page(request, who, collector, replay_id, app, replacements, problem=problem)
    return _page(request, who, collector, replay_id, app, replacements)


def _page(
    request: Request,
    who: Principal,
    collector: Collector,
    replay_id: str,
    app: str,
    replacements: dict[str, str],
    problem: str | None = None,
) -> Response:
    try:
        test = test_export.export_test(collector, replay_id, app, replacements)
    except Invalid:
        test = test_export.export_test(collector, replay_id, app, {})  # raises if no test can be made at all
    replay = replays.get_replay(collector, replay_id)
    command = [
        "flightreel",
        "export",
        replay.run_id[:12],
        "--pytest",
        *(["--app", app] if app else []),
        "-o",
        "tests",
    ]
    command += [f"--replace={old}={new}" for old, new in replacements.items()]
    recording = test.case.text()
    return render(
        request,
        who,
        "export.html",
        replay=replay,
        test=test,
        app=app,
        replacements=replacements,
        problem=problem,
        recording=recording[:_PREVIEW_CHARACTERS],
        recording_size=len(recording),
        texts=test.texts(),
        command=shlex.join(command),
    )


def _archive(test: ExportedTest) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in test.files.items():
            archive.writestr(name, text)
    return data.getvalue()
