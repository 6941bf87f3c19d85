"""From an application, through the spool and a server, to the command line."""

import json
import uuid

import pytest
from click.testing import CliRunner

from flightreel.cli import main
from tests.feedback.world import spans_of_run, usage
from tests.storage.spans import request_of
from tests.support.processes import Server, cli, python
from tests.support.waiting import free_port, until

KEY = "sk-proj-" + "aB3dE5gH7jK9" * 4
GIVEN = str(uuid.UUID(int=7, version=4))
APPLICATION = f"""
import asyncio, decimal, flightreel
from langgraph.graph import START, StateGraph

flightreel.init(redact=flightreel.EMAILS)

def answer(state):
    flightreel.annotate(external_id=state.get("id"))
    return {{"reply": "On its way."}}

graph = StateGraph(dict).add_node(answer).add_edge(START, "answer").compile(name="desk")
flightreel.feedback("ticket/1", "helpful", False, "My key is {KEY}")
assert flightreel.flush(60)
for each in ("ticket/1", "kim@example.com", "lee@example.com"):
    graph.invoke({{"id": each}})
graph.invoke({{}}, {{"run_id": __import__("uuid").UUID("{GIVEN}")}})

async def streamed():
    return [event["run_id"] async for event in graph.astream_events({{"id": "streamed"}})][0]

flightreel.feedback(asyncio.run(streamed()), "stars", decimal.Decimal("4.5"))
flightreel.feedback("kim@example.com", "tone", "rude")
flightreel.feedback("{GIVEN}", "correct", True)
flightreel.feedback("{GIVEN}", "a<b", object())
assert flightreel.flush(60)
"""


@pytest.fixture(scope="module")
def application(server):
    return python("-c", APPLICATION, env=server.env, check=True)


@pytest.fixture
def command(server):
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, env=server.env)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def scores_of(server, external_id):
    [run] = server.get("/runs", external_id=external_id)["items"]
    return {score["name"]: score["value"] for score in run["scores"]}


def test_scores_find_their_runs_by_every_kind_of_id(server, application):
    ids = "ticket/1", "streamed", "kim@example.com", "lee@example.com", GIVEN

    assert [scores_of(server, each) for each in ids] == [
        {"helpful": False},
        {"stars": 4.5},
        {"tone": "rude"},
        {},
        {"correct": True},
    ]
    assert "example.com" not in json.dumps(server.get("/runs", name="desk"))
    assert "recorded no score. A score's name" in application.stderr


def test_the_command_line_takes_an_external_id_and_shows_the_masked_comment(application, command):
    shown = command("show", "ticket/1")

    assert "helpful: false" in shown and "My key is" in shown and KEY not in shown
    assert "desk" in command("runs", "--score", "stars>4")
    assert "is not a run's id" in command("feedback", "ticket/2", "helpful", "true", status=2)


def test_a_score_outlasts_an_outage_and_its_process(tmp_path):
    port = free_port()
    env = {"FLIGHTREEL_ENDPOINT": f"http://127.0.0.1:{port}", "FLIGHTREEL_SPOOL": str(tmp_path / "spool")}
    program = "import flightreel as f; f.init(); f.feedback('late', 'helpful', 0.25); import os; os._exit(0)"
    python("-c", program, env=env, check=True)
    with Server(f"sqlite:///{tmp_path}/db", port=port) as server:
        cli("flush", env=env, check=True)
        post(server, spans_of_run(external_ids=["late"]))

        assert scores_of(server, "late") == {"helpful": 0.25}


def post(server, spans):
    body, headers = request_of(*spans).SerializeToString(), {"content-type": "application/x-protobuf"}
    server.client.post("/v1/traces", content=body, headers=headers).raise_for_status()


def test_a_team_s_day_on_the_command_line(server, command, receiver, tmp_path):
    made = command("alerts", "add", "--url", receiver.url, "--on", "new_failure", "--graph", "till", "--json")
    alert = json.loads(made)["id"]
    post(server, spans_of_run("till", KeyError("x"), external_ids=["sale-1"], call=usage("acme-1", 10**6, 0)))
    until(lambda: receiver.messages)
    assert "Delivered" in command("alerts", "test", alert)
    assert "KeyError in till / lookup" in command("alerts", "log")
    command("alerts", "remove", alert)

    group = command("failures", "--name", "till").splitlines()[1].split()[0]
    assert "resolved" in command("failures", "--resolve", group)
    assert "No group" in command("failures", "--name", "till")

    assert "no price" in command("costs", "--name", "till")
    command("prices", "acme-1", "--input", "2", "--output", "3")
    assert "$2.0000" in command("costs", "--name", "till", "--by", "graph")

    command("feedback", "sale-1", "mood", "-1")
    command("export", "sale-1", "-o", str(file := tmp_path / "run.jsonl"))
    server.client.delete("/api/v1/runs/sale-1").raise_for_status()
    command("import", str(file))
    assert scores_of(server, "sale-1") == {"mood": -1}
