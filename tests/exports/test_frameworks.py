import json

import pytest

from tests.exports.project import Project, command, echo
from tests.support.model_server import ModelServer, tool_call


def assert_guards_the_fix(project, replay):
    done = project.export(replay)
    asked = len(project.model.requests)
    old = project.pytest("tests")

    assert "It passes on this code" in done.stdout, done.stdout + done.stderr
    assert 'run.calls("refund") == [{"amount": 80}]' in project.written(".py").read_text()
    assert "1 failed" in old.stdout and "80" in old.stdout and "100" in old.stdout, old.stdout
    assert len(project.model.requests) == asked and project.refunded == ["100"]


@pytest.mark.slow
def test_a_langgraph_run_that_paused_is_replayed_from_a_file_and_kept_as_a_test(server, tmp_path):
    with ModelServer(echo) as model:
        project = Project(server, model, tmp_path, "graphs.py")
        run = project.record()
        command(server, "export", run, "-o", tmp_path / "bug.jsonl")

        from_file = project.cli("replay", "bug.jsonl", "--from=quote", "--app=graphs.py", "--json")
        assert json.loads(from_file.stdout)["output"]["log"][1:3] == ["approved", "refunded 100"]

        assert_guards_the_fix(project, project.replay(run, "quote", "--stub", 'refund="ok"'))
        assert "an early secret" not in project.written(".json").read_text()


def clerk(request):
    said = json.dumps(request)
    if "refunded" in said:
        return "Done."
    return tool_call("refund", amount=80 if "Refund 80" in said else 100)


@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai"])
@pytest.mark.slow
def test_an_agents_replay_is_kept_as_a_test(server, tmp_path, framework):
    with ModelServer(clerk) as model:
        project = Project(server, model, tmp_path, "agents_app.py")
        project.env["FRAMEWORK"] = framework
        run = project.record()
        first = next(step for step in server.get(f"/runs/{run}/steps")["items"] if step["kind"] == "model")

        assert_guards_the_fix(project, project.replay(run, first["id"], "--stub", 'refund="refunded"'))
