"""Agents built from published packages replay from every step, with no live call."""

import asyncio
from typing import Annotated

import pytest
from langchain.agents import create_agent, middleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState
from langgraph.prebuilt import InjectedState, create_react_agent
from langgraph.types import Command
from langgraph_supervisor import create_supervisor

import flightreel
from tests.langgraph.cases import RAN, view, wire
from tests.langgraph.harness import record, replay, thread
from tests.langgraph.models import ASKED, Scripted, calls
from tests.support.replays import Person

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent has been moved")


@tool
def pay(amount: int) -> str:
    """Pays."""
    RAN.append("pay")
    return f"paid {amount} in payment {len(RAN)}"


@tool
def count(state: Annotated[dict, InjectedState]) -> str:
    """Counts the messages."""
    RAN.append("count")
    return f"{len(state['messages'])} messages"


def in_turn(*replies):
    """Each reply is text, or the arguments of the tools to call."""
    waiting = list(replies)
    return Scripted(lambda _: reply if isinstance(reply := waiting.pop(0), str) else calls(**reply))


PAY = {"pay": {"amount": 5}}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def repeating():
    return create_agent(in_turn(PAY | {"count": {}}, PAY, PAY, "done"), [pay, count]), []


def approving():
    human = middleware.HumanInTheLoopMiddleware({"pay": True})
    return create_agent(in_turn(PAY, PAY, "done"), [pay], middleware=[human]), [APPROVE, APPROVE]


def summarising():
    model = Scripted(lambda messages: "summary")
    if hasattr(middleware.summarization, "ContextSize"):
        summary = middleware.SummarizationMiddleware(model, trigger=("messages", 4), keep=("messages", 2))
    else:
        summary = middleware.SummarizationMiddleware(model, max_tokens_before_summary=20, messages_to_keep=2)
    return create_agent(in_turn(PAY, PAY, "done"), [pay], middleware=[summary]), []


def planning():
    plan = {"write_todos": {"todos": [{"content": "pay", "status": "pending"}]}}
    extras = [middleware.TodoListMiddleware(), middleware.ModelCallLimitMiddleware(run_limit=5)]
    return create_agent(in_turn(plan, PAY, "done"), [pay], middleware=extras), []


def supervising():
    payer = create_react_agent(in_turn(PAY, "paid"), [pay], name="payer")
    return create_supervisor([payer], model=in_turn({"transfer_to_payer": {}}, "done")).compile(), []


def handing_off():
    @tool
    def to_payer(state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]):
        """Hands over."""
        update = {"messages": [*state["messages"], ToolMessage("over", tool_call_id=call_id)]}
        return Command(graph=Command.PARENT, goto="payer", update=update)

    nodes = {
        "front": create_react_agent(in_turn({"to_payer": {}}), [to_payer]),
        "payer": create_agent(in_turn(PAY, "done"), [pay]),
    }
    return wire(nodes, [(START, "front")], MessagesState).compile(), []


def delegating():
    human = middleware.HumanInTheLoopMiddleware({"pay": True})
    payer = flightreel.as_tool(create_agent(in_turn(PAY, "paid"), [pay], middleware=[human], name="payer"))
    return create_agent(in_turn({"payer": {"messages": ["pay"]}}, "done"), [payer]), [APPROVE]


@pytest.mark.parametrize(
    ("build", "is_async"),
    [
        (repeating, False),
        (repeating, True),
        (approving, False),
        (summarising, True),
        (planning, False),
        (supervising, False),
        (supervising, True),
        (handing_off, False),
        (delegating, True),
    ],
)
def test_an_unedited_replay_from_any_node_gives_the_recorded_result(build, is_async):
    agent, answers = build()
    agent.checkpointer, config = InMemorySaver(), thread()
    runs = [
        record(
            lambda turn=turn: (
                asyncio.run(agent.ainvoke(turn, config)) if is_async else agent.invoke(turn, config)
            )
        )
        for turn in [{"messages": ["go"]}, *answers]
    ]
    assert runs[-1].result["messages"][-1].text == "done"
    RAN.clear()
    ASKED.clear()
    for at, run in enumerate(runs):
        for step in run.steps:
            if step.kind in ("graph", "node"):
                assert view(replay(agent, runs[at:], step.id).state) == view(runs[-1].result), (at, step.name)
                assert (RAN, ASKED) == ([], []), (at, step.name)


def test_a_chosen_call_runs_inside_its_node_with_the_nodes_other_calls_served():
    agent, _ = repeating()
    run = record(lambda: agent.invoke({"messages": ["go"]}))
    RAN.clear()
    paid = replay(agent, run, "pay#2", scope="node", input={"amount": 8}, allow=["pay"])
    assert (paid.state.text, RAN) == ("paid 8 in payment 1", ["pay"])
    ended = replay(agent, run, "Scripted#2", output="enough")
    assert view(ended.state)["messages"] == [*view(run.result)["messages"][:4], "enough"]


def test_a_hand_off_carries_the_edited_history_not_the_recorded_one(
    monkeypatch,
):
    monkeypatch.setattr("flightreel.fence.kernel_in_force", lambda: True)  # so the hand-off is rehearsed
    graph, _ = handing_off()
    run = record(lambda: graph.invoke({"messages": ["go"]}))
    edit = {"messages": [run.named("agent")[0].state.input["messages"][0] | {"content": "stop"}]}
    person = Person(("answer", run.named("Scripted")[0].state.output), ("answer", "stubbed"))
    again = replay(graph, run, "agent", input=edit, breakpoints=[{"node": "Scripted"}], person=person)
    assert view(again.state)["messages"] == ["stop", "", "over", "stubbed"]
