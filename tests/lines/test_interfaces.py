import re

from flightreel.client import Client
from flightreel.mcp_server import lines as for_agents
from flightreel.mcp_server.sizing import ANSWER
from flightreel.mcp_server.tools import build_server
from flightreel.schema.line_reading import StepLines
from tests.exports.test_mcp import talk
from tests.lines.test_tracing import replayed
from tests.support.processes import cli
from tests.support.waiting import until


def steps_of(server, run):
    return {
        step["name"]: f"/runs/{run}/steps/{step['id']}" for step in server.get(f"/runs/{run}/steps")["items"]
    }


def test_the_api_gives_logs_of_any_run_and_lines_of_a_replay_that_asked(billing):
    server = billing.server
    original = steps_of(server, billing.failed)["price"]
    assert [entry["message"] for entry in server.get(original)["logs"]] == [
        "Pricing 3 items with api_key=[flightreel:masked]"
    ]
    refused = server.client.get(f"/api/v1{original}/lines")
    assert refused.status_code == 404 and "--lines" in refused.json()["detail"]

    replay = server.post("/replays", {"run_id": billing.failed, "step_id": "price", "lines": True})
    assert until(lambda: server.get(f"/replays/{replay['id']}", wait=5)["verdict"]) == "reproduced"
    steps = steps_of(server, replay["run_id"])
    step, lines = server.get(steps["price"]), server.get(steps["price"] + "/lines")
    assert step["line_count"] == lines["total"] == len(lines["items"]) and "in_euros(amount" not in str(step)
    assert lines["items"][lines["raised_at"]]["raised"] == "KeyError('GBP')"
    assert [steps["discount"][-16:]] in [line["steps"] for line in lines["items"]]
    first = server.get(steps["price"] + "/lines", limit=10)
    rest = server.get(steps["price"] + "/lines", cursor=first["next"])
    assert first["items"] + rest["items"] == lines["items"] and rest["next"] is None


def test_the_command_prints_the_lines(billing):
    arguments = "replay", billing.failed, "--from", "price", "--lines"
    printed = cli(*arguments, env=billing.server.env, cwd=billing.folder).stdout
    assert "→ invoice.total = 35.4 (was 17.0)" in printed and "wrote added mug" in printed
    assert re.search(r"rate = RATES\[currency\]\n +raises KeyError\('GBP'\)", printed)
    assert "tr0ub4dor" not in printed


def test_an_agent_gets_the_line_that_raised_and_then_a_variable_s_history(billing):
    async def conversation(_, call):
        answer = await call("step_through", run=billing.failed, step="price")
        assert "It raised KeyError('GBP') at billing.py:" in answer and "  currency = 'GBP'" in answer
        run, step = re.search(r"of run (\w+), step (\w+)", answer).groups()
        history = await call("step_through", run=run, step=step, variable="invoice.total")
        assert "Replay" not in history and re.findall(r"invoice.total = (\S+)", history) == ["17.0", "35.4"]
        assert "Pricing 3 items" in await call("read_step", run=billing.failed, step="price")

    talk(build_server(Client(billing.server.url), None), conversation)


def test_an_agent_can_page_through_every_line_within_its_size_limit():
    def work():
        for number in range(100):
            text = f"{number} " * 500
        raise ValueError(text)

    result = replayed(work)
    read = StepLines(result.one("work"))
    opening = for_agents.lines_text(read, result.run, None, "")
    assert len(opening) < ANSWER - 600 and "raise ValueError(text)  [201]" in opening
    seen, start = [], 0
    while start is not None:
        answer = for_agents.lines_text(read, result.run, start, "")
        assert len(answer) < ANSWER - 600
        seen += map(int, re.findall(r"  \[(\d+)\]$", answer, re.MULTILINE))
        start = (more := re.search(r"more: call again with start=(\d+)", answer)) and int(more[1])
    assert seen == list(range(202))
