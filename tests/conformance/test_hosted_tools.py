"""A provider runs its own tools during a model call, so a live call is as risky as they are."""

import dataclasses
import json

import agents
import anthropic
import openai
import pydantic_ai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.native_tools import MCPServerTool, WebSearchTool

import flightreel
from flightreel.core import settings
from flightreel.schema.hosted_tools import acting
from flightreel.schema.replays import Decision
from tests.conformance.shops import MODEL
from tests.plain.harness import record, replay
from tests.support.replays import Person

URL, TOKEN = "https://bank.example/mcp", "hunter2-Xq81"
BANK = {"type": "mcp", "server_label": "bank", "server_url": URL, "authorization": TOKEN}
SERVERS = [{"type": "url", "name": "bank", "url": URL, "authorization_token": TOKEN}]
HELLO = [{"role": "user", "content": "Hello"}]


def agents_sdk(tool):
    agent = agents.Agent(name="shop", model=MODEL, tools=[tool])
    return agent, record(agents.Runner.run, agent, "Hello")


def pydantic(tool):
    agent = pydantic_ai.Agent(f"openai-responses:{MODEL}", name="shop", capabilities=[NativeTool(tool)])
    return agent, record(agent.run, "Hello")


def plain(ask):
    @flightreel.graph
    def shop() -> None:
        ask()

    return shop, record(shop)


ACTING = {
    "agents": lambda: agents_sdk(agents.HostedMCPTool(BANK)),
    "pydantic_ai": lambda: pydantic(MCPServerTool(id="bank", url=URL, authorization_token=TOKEN)),
    "openai": lambda: plain(
        lambda: openai.OpenAI().responses.create(model=MODEL, input="Hello", tools=[BANK])
    ),
    "anthropic": lambda: plain(
        lambda: anthropic.Anthropic().beta.messages.create(
            model=MODEL, max_tokens=9, messages=HELLO, mcp_servers=SERVERS
        )
    ),
    "ChatOpenAI": lambda: plain(lambda: ChatOpenAI(model=MODEL).bind_tools([BANK]).invoke(HELLO)),
    "ChatAnthropic": lambda: plain(lambda: ChatAnthropic(model=MODEL, mcp_servers=SERVERS).invoke(HELLO)),
}


@pytest.fixture(autouse=True)
def greeting(model):
    model.script = lambda _: "Hi."


@pytest.mark.parametrize("client", ACTING)
def test_a_model_call_with_hosted_mcp_is_served_or_held_and_runs_only_if_allowed(client, model):
    app, recording = ACTING[client]()

    served = replay(app, recording, recording.root.id)
    held = replay(app, recording, recording.root.id, live_models=True).outcome

    assert served.comparison.verdict == "reproduced"
    assert held.status == "paused" and "could act through bank" in held.error
    assert len(model.requests) == 1
    assert TOKEN not in json.dumps(recording.detail(recording.find(MODEL)).state.input)

    for leave in ({"allow": ["bank"]}, {"allow": [MODEL]}, {"person": Person(Decision(action="continue"))}):
        assert replay(app, recording, MODEL, **leave).outcome.status == "ok"
    assert model.requests == model.requests[:1] * 4


def test_read_only_vouches_for_a_hosted_tool(model, monkeypatch):
    app, recording = ACTING["agents"]()
    vouching = dataclasses.replace(settings.current(), read_only=("bank",))
    monkeypatch.setattr(settings, "current", lambda: vouching)

    assert replay(app, recording, MODEL).output == "Hi."


@pytest.mark.parametrize(
    ("build", "tool"),
    [(agents_sdk, agents.WebSearchTool), (pydantic, WebSearchTool)],
    ids=["agents", "pydantic_ai"],
)
def test_a_search_goes_live_when_its_settings_change(build, tool, model):
    _, recording = build(tool())
    changed, _ = build(tool(search_context_size="high"))

    assert replay(changed, recording, "shop").output == "Hi."
    assert len(model.requests) == 3


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({"tools": [{"type": "function"}, {"name": "refund"}, {"type": "bash_20250124"}]}, []),
        ({"tools": [{"type": "web_search_20250305"}, {"type": "shell"}]}, []),
        ({"tools": [BANK | {"allowed_tools": {"read_only": True}}]}, []),
        ({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, ["shell"]),
        (
            {"tools": [{"type": "code_interpreter"}, {"type": "unheard_of"}]},
            ["code_interpreter", "unheard_of"],
        ),
        ({"settings": {"extra_body": {"tools": [BANK]}}}, ["bank"]),
        ({"conversation": "conv_1"}, ["conversation"]),
        ({"settings": {"openai_conversation_id": "conv_1"}}, ["conversation"]),
        ({"metadata": {"conversation_id": "c"}, "messages": [{"tools": [BANK]}]}, []),
        ({"prompt": {"id": "pmpt_1"}}, ["pmpt_1"]),
        ({"config": {"tools": [{"mcpServers": [{"name": "bank"}], "code_execution": None}]}}, ["bank"]),
        ({"tools": [{"codeExecution": {}}, {"google_search": {}}]}, ["code_execution"]),
    ],
)
def test_only_what_the_provider_runs_and_may_write_counts(given, names):
    assert acting(given) == names
