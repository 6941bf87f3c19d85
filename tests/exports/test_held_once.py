"""What many steps share travels and is held once, through each way of reading a run."""

import json

import pytest

from flightreel.client import Client
from flightreel.runfiles import reading
from tests.exports.project import FIXED, Project, command, echo
from tests.support.model_server import ModelServer

MARK = "<page 150>"
"""Once in 0.5 MB of documents, which 80 `Send`s hold: written out, they are past the limit of one value."""


@pytest.fixture(scope="module")
def library(server_of, tmp_path_factory):
    with ModelServer(echo) as model:
        project = Project(server_of("exports"), model, tmp_path_factory.mktemp("library"), "library.py")
        project.original = project.record()
        project.fixed = project.replay(project.original, "read#2")
        yield project


def assert_held_once(recording):
    carried = [step.state.input["documents"] for step in recording.details(recording.steps)]
    assert len(carried) > 80
    assert all(len(each) == 300 and MARK in each[150]["text"] for each in carried)
    assert len({id(each[150]["text"]) for each in carried}) <= 2


@pytest.mark.parametrize("run", ["original", "fixed"])
def test_a_client_holds_it_once(library, run):
    assert_held_once(Client(library.server.url).recording(getattr(library, run)))


def test_a_run_file_holds_it_once(library, tmp_path):
    path = tmp_path / "run.jsonl"
    assert command(library.server, "export", library.original, "-o", path).exit_code == 0
    assert 0 < path.read_text().count(MARK) <= 2
    assert_held_once(reading.recording(path))


def test_the_collector_compares_it(library):
    rows = library.server.get(f"/runs/{library.original}/compare/{library.fixed}")["rows"]
    assert [row["name"] for row in rows if row["state"] == "changed"] == ["library", "read"]
    assert MARK not in json.dumps(rows)


def test_the_api_gives_a_step_whole_unless_references_are_asked_for(library):
    steps = library.server.get(f"/runs/{library.original}/steps")["items"]
    path, ids = f"/runs/{library.original}/steps/batch", [steps[-1]["id"]]
    assert MARK in json.dumps(library.server.post(path, {"ids": ids}))
    assert MARK not in json.dumps(library.server.post(path, {"ids": ids, "references": True}))


def test_an_exported_test_holds_it_once(library):
    done = library.export(library.fixed)
    assert done.returncode == 0, done.stderr
    assert 0 < library.written(".json").read_text().count(MARK) <= 2
    assert library.pytest("tests", env=FIXED).returncode == 0
