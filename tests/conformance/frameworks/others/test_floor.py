"""Under one `@flightreel.graph`, any framework's calls are recorded and served, and no effect repeats."""

import asyncio
import json
import os
from pathlib import Path

import pytest
import requests

import flightreel
from tests.conformance.shops import MODEL
from tests.plain.harness import record, replay
from tests.support.model_server import ModelServer, tool_call


def ship(order: str) -> str:
    """Ships an order.

    Args:
        order: Its number.
    """
    requests.post(os.environ["WAREHOUSE"], json={"model": "", "order": order}, timeout=10)
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(f"{order}\n")
    return "on its way"


def with_smolagents(model):
    from smolagents import OpenAIServerModel, ToolCallingAgent, tool

    def script(request):
        said = json.dumps(request["messages"])
        order = "B2" if "Ship B2" in said else "A1"
        return (
            tool_call("final_answer", answer="Done.")
            if "on its way" in said
            else tool_call("ship", order=order)
        )

    model.script, shipping = script, tool(ship)
    return lambda text: str(
        ToolCallingAgent([shipping], OpenAIServerModel(MODEL), verbosity_level=-1).run(text)
    )


def with_dspy(model, call=lambda agent, text: agent(question=text)):
    import dspy

    def script(request):
        said = json.dumps(request)
        order = "B2" if "Ship B2" in said else "A1"
        name, given = ("submit", {"answer": "Done."}) if "on its way" in said else ("ship", {"order": order})
        if request.get("tools"):
            return tool_call(name, **given)
        return json.dumps(
            {"next_thought": "So.", "tool_calls": {"tool_calls": [{"name": name, "args": given}]}}
        )

    def run(text):
        with dspy.context(lm=dspy.LM(f"openai/{MODEL}", api_base=model.url, cache=False, num_retries=0)):
            return call(dspy.ReAct("question -> answer", [ship]), text).answer

    model.script = script
    return run


def with_async_dspy(model):
    return with_dspy(model, lambda agent, text: asyncio.run(agent.acall(question=text)))


@pytest.mark.parametrize("framework", [with_smolagents, with_dspy, with_async_dspy])
def test_calls_are_served_and_no_effect_repeats(framework, model, tmp_path, monkeypatch):
    agent = framework(model)

    @flightreel.graph
    def desk(text: str):
        return agent(text)

    with ModelServer(lambda _: "ok") as warehouse:
        monkeypatch.setenv("WAREHOUSE", f"{warehouse.origin}/ship")
        monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
        original = record(desk, "Ship A1.")
        asked = len(model.requests)
        same = replay(desk, original, "desk")

        assert sum(step.prompt_tokens for step in original.steps) == 10 * asked >= 20
        assert (same.output, same.comparison.verdict, len(model.requests)) == ("Done.", "reproduced", asked)
        assert replay(desk, original, "desk", input={"text": "Ship B2."}).outcome.status == "paused"
    assert ([each["order"] for each in warehouse.requests], Path(tmp_path, "ledger").read_text()) == (
        ["A1"],
        "A1\n",
    )
