"""The examples as processes, with a real collector and runner."""

import json

import pytest

from tests.support.processes import ROOT, Runner, cli, python
from tests.support.waiting import until

FOLDER = ROOT / "examples" / "refunds"
EXAMPLES = {
    "with_langgraph.py": "langgraph_refunds",
    "with_plain_python.py": "plain_refunds",
    "with_openai_agents.py": "openai_refunds",
    "with_pydantic_ai.py": "pydantic_refunds",
    "with_crewai.py": "crewai_refunds",
    "with_strands.py": "strands_refunds",
    "with_google_adk.py": "adk_refunds",
    "with_llamaindex.py": "llamaindex_refunds",
}


def run_of(example, server):
    assert "Done: paid 100" in python(example, check=True, cwd=FOLDER, env=server.env).stdout
    [run] = until(lambda: server.get("/runs", name=EXAMPLES[example], status="ok")["items"])
    return run


@pytest.mark.parametrize("example", ["with_langgraph.py", "with_plain_python.py"])
def test_an_example_is_recorded(server, example):
    run = run_of(example, server)

    assert (run["prompt_tokens"], run["completion_tokens"]) == (30, 15)


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("example", ["with_openai_agents.py", "with_pydantic_ai.py"])
def test_an_example_is_recorded_replayed_tried_and_exported(server, model, tmp_path, example):
    record_replay_try_and_export(example, server, model, tmp_path)


def record_replay_try_and_export(example, server, model, tmp_path):
    run, name, where = run_of(example, server), EXAMPLES[example], {"cwd": FOLDER, "env": server.env}
    assert (run["prompt_tokens"], run["completion_tokens"]) == (30, 15)
    node = next(step for step in server.get(f"/runs/{run['id']}/steps")["items"] if step["kind"] == "node")

    point = server.post("/breakpoints", {"graph_id": run["graph_id"], "node": "refund", "kind": "node"})
    assert point["kind"] == "tool"
    server.client.delete(f"/api/v1/breakpoints/{point['id']}")

    with Runner(server, example, cwd=FOLDER):
        replay = server.post("/replays", {"run_id": run["id"], "step_id": "refund", "input": {"amount": 80}})
        [held] = until(lambda: server.get("/pauses", run=replay["run_id"])["items"])
        assert (held["reason"], held["value"]) == ("held", {"amount": 80})
        server.post(f"/pauses/{held['id']}", {"action": "answer", "value": "would pay 80"})
        until(lambda: server.get(f"/replays/{replay['id']}")["ended_at"])
        assert "Done: would pay 80" in json.dumps(server.get(f"/replays/{replay['id']}")["output"])
        tried = cli("try", node["name"], "--name", name, "--downstream", check=True, **where)
        assert "1 unchanged" in tried.stdout
    assert len(model.requests) == 4

    cli("export", replay["run_id"], "--pytest", "--app", example, "-o", tmp_path, check=True, **where)
    python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", "-c", "/dev/null", tmp_path, check=True, cwd=FOLDER
    )
    assert len(model.requests) == 4


def test_an_application_that_uses_neither_framework_imports_neither(tmp_path):
    (tmp_path / "agents.py").write_text("Runner = 'our own module of that name'")
    script = """
import sys, flightreel
flightreel.init()
import agents
flightreel.as_tool(flightreel.graph(lambda amount: amount), name="same")
from flightreel.integrations import replayers
replayers.graphs()
print([name for name in sys.modules if name.startswith(("agents.", "pydantic_ai")) or "agent_runs" in name])
"""
    done = python("-c", script, cwd=tmp_path, env={"FLIGHTREEL_DISABLED": ""}, check=True)

    assert done.stdout == "[]\n"
    assert "cannot hook" not in done.stderr


def test_an_unsupported_version_runs_untouched_with_one_warning(model):
    script = """
import agents, pydantic_ai, flightreel
from agents.run_internal import turn_resolution
from pydantic_ai.tool_manager import ToolManager
del turn_resolution.execute_handoffs, ToolManager._raw_execute
seams = lambda: (agents.run.AgentRunner.run, pydantic_ai.Agent._prepare_run)
before = seams()
flightreel.init()
flightreel.init()
assert seams() == before
print(pydantic_ai.Agent("openai-chat:scripted").run_sync("Hi.").output)
"""
    model.script = lambda _: "Hello."
    done = python("-c", script, check=True)

    assert done.stdout.endswith("Hello.\n")
    assert [done.stderr.count(f"cannot hook {name} ") for name in ("openai-agents", "pydantic-ai-slim")] == [
        1,
        1,
    ]
