"""`flightreel.as_tool`, inside a real agent."""

import asyncio
import json
import operator
import time
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

import flightreel
from flightreel.integrations.graph_tool import Caller, GraphPaused, GraphTool
from tests.langgraph import cases
from tests.langgraph.cases import RAN, chain, wire
from tests.langgraph.harness import record, replay, thread
from tests.langgraph.models import Scripted, calls
from tests.support.replays import Person


class Request(BaseModel):
    """Refunds an order."""

    order: str
    amount: int = Field(gt=0, description="In cents.")


class Refund(TypedDict, total=False):
    order: str
    amount: int
    approved: str
    token: str


@dataclass
class User:
    name: str


def quote(state):
    RAN.append("quote")
    return {"amount": state["amount"] - 1}


def approve(state):
    RAN.append("approve")
    answer = interrupt(f"refund {state['amount']}?") if state["amount"] > 50 else "auto"
    return {"approved": f"{answer} for {get_runtime().context.name}"}


refund = chain({"quote": quote, "approve": approve}, Refund, input_schema=Request).compile(name="refund")


@flightreel.node
def plain_quote(amount: int):
    return quote({"amount": amount})


@flightreel.node
def plain_approve(amount: int):
    return approve({"amount": amount})


@flightreel.graph(name="refund")
def plain_refund(order: str, amount: Annotated[int, Field(gt=0, description="In cents.")]):
    """Refunds an order."""
    quoted = plain_quote(amount)
    return {"order": order, **quoted, **plain_approve(quoted["amount"])}


@flightreel.graph(name="refund")
async def async_refund(order: str, amount: Annotated[int, Field(gt=0, description="In cents.")]):
    """Refunds an order."""
    return plain_refund(order, amount)


@pytest.fixture(params=[refund, plain_refund, async_refund], ids=["langgraph", "plain", "async plain"])
def tool(request):
    RAN.clear()
    return flightreel.as_tool(request.param)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def call(agent, given, config=None):
        if request.param == "sync":
            return agent.invoke(given, config, context=User("ann"))
        return asyncio.run(agent.ainvoke(given, config, context=User("ann")))

    return call


def agent_with(tool, **arguments):
    model = Scripted(
        lambda messages: messages[-1].text if messages[-1].type == "tool" else calls(refund=arguments)
    )
    return create_agent(model, [tool], context_schema=User, checkpointer=InMemorySaver(), name="agent")


GO = {"messages": ["go"]}


def test_its_name_description_and_schema_come_from_the_graph(tool):
    assert (tool.name, tool.description) == ("refund", "Refunds an order.")
    assert tool.args["amount"] == {"type": "integer", "exclusiveMinimum": 0, "description": "In cents."}
    assert tool.args_schema["required"] == ["order", "amount"]


def test_json_goes_in_and_out_and_the_callers_context_reaches_the_nodes(tool, invoke):
    state = invoke(agent_with(tool, order="A1", amount=10), GO, thread())
    assert json.loads(state["messages"][-1].text) == {"order": "A1", "amount": 9, "approved": "auto for ann"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"order": "A1", "amount": "ten"}, "amount: expected a whole number"),
        ({"order": "A1", "amount": 0}, "amount: expected greater than 0"),
        ({"amount": 1}, "order: "),
        ({"order": {"$type": "os:system"}, "amount": 1}, "$type is not allowed"),
    ],
)
def test_bad_arguments_go_back_to_the_model(tool, arguments, complaint):
    answer = agent_with(tool, **arguments).invoke(GO, thread())["messages"][-2]
    assert (type(answer), answer.status, RAN) == (ToolMessage, "error", [])
    assert complaint in answer.text


def test_an_interrupt_reaches_the_agents_caller_and_a_resume_repeats_no_finished_node(tool, invoke):
    agent, config = agent_with(tool, order="A1", amount=100), thread()
    assert invoke(agent, GO, config)["__interrupt__"][0].value == "refund 99?"
    assert "yes for ann" in invoke(agent, Command(resume="yes"), config)["messages"][-1].text
    assert RAN == ["quote", "approve", "approve"]


def test_a_resumed_call_replays_from_the_node_that_was_answered(tool):
    agent, config = agent_with(tool, order="A1", amount=100), thread()
    agent.invoke(GO, config, context=User("ann"))
    run = record(lambda: agent.invoke(Command(resume="yes"), config, context=User("ann")))
    RAN.clear()
    chosen = next(step for step in run.steps if step.name.endswith("approve"))
    assert cases.view(replay(agent, run, chosen.id, offline=True).state) == cases.view(run.result)
    assert RAN == ["approve"]


def test_each_node_of_a_plain_graph_gets_its_own_answer():
    ask = flightreel.node(lambda question: RAN.append(question) or interrupt(question))

    @flightreel.graph
    def refund():
        return [ask("first"), ask("second")]

    agent, config = agent_with(flightreel.as_tool(refund)), thread()
    RAN.clear()
    turns = GO, Command(resume="one"), Command(resume="two")
    runs = [record(lambda turn=turn: agent.invoke(turn, config)) for turn in turns]
    assert RAN == ["first", "first", "second", "second"]
    for state in (
        runs[2].result,
        replay(agent, runs[2], "<lambda>#2").state,
        replay(agent, runs, "model").state,
    ):
        assert state["messages"][-1].text == '["one", "two"]'


def test_calls_that_one_node_makes_side_by_side_each_resume_their_own_run():
    slow = ["A1"]

    class Delayed(ToolNode):
        def _run_one(self, call, *args):
            time.sleep(0.1 * (call["args"]["order"] in slow))
            return super()._run_one(call, *args)

    both = calls(refund={"order": "A1", "amount": 100})
    both.tool_calls += calls(refund={"order": "B2", "amount": 10}).tool_calls
    builder = wire({"tools": Delayed([flightreel.as_tool(refund)])}, [(START, "tools")], MessagesState)
    graph, config = builder.compile(checkpointer=InMemorySaver()), thread()
    graph.invoke({"messages": [both]}, config, context=User("ann"))
    slow[:] = ["B2"]
    answers = graph.invoke(Command(resume="yes"), config, context=User("ann"))["messages"][1:]
    assert [json.loads(answer.text)["order"] for answer in answers] == ["A1", "B2"]


def test_its_nodes_nest_under_the_tools_step_and_replay_with_no_hold_on_the_tool(tool, invoke):
    agent = agent_with(tool, order="A1", amount=10)
    run = record(lambda: invoke(agent, GO, thread()))
    name = next(step.name for step in run.steps if step.name.endswith("approve"))
    assert any(path.startswith("agent/tools/refund/refund/") and path.endswith(name) for path in run.tree)
    RAN.clear()
    person = Person(("answer", "ok"))
    assert '"amount": 9' in replay(agent, run, "model", offline=True).state["messages"][-1].text
    edited = replay(agent, run, name, input={"amount": 70}, person=person)
    assert "ok for ann" in edited.state["messages"][-1].text
    assert [question.reason for question in person.questions] == ["interrupt"]
    assert RAN == ["quote", "approve", "approve", "approve"]


def test_the_result_is_not_masked_and_messages_lose_their_ids():
    secret = chain({"a": lambda state: {"token": "sk-" + "a" * 40}}, Refund).compile()
    assert "a" * 40 in flightreel.as_tool(secret).invoke({})
    said = json.loads(
        flightreel.as_tool(cases.messages).invoke({"messages": [{"role": "user", "content": "hi"}]})
    )
    assert said["messages"][-1] == {"role": "assistant", "content": "re: hi"}


def test_a_key_that_a_reducer_starts_is_optional_and_an_input_that_is_no_object_is_wrapped():
    class Counted(TypedDict):
        config: int
        log: Annotated[list, operator.add]

    counted = flightreel.as_tool(chain({"a": lambda state: None}, Counted).compile())
    assert (counted.args_schema["required"], counted.invoke({"config": 1})) == (
        ["config"],
        '{"config": 1, "log": []}',
    )
    assert flightreel.as_tool(chain({"a": lambda x: x + 1}, int).compile()).invoke({"input": 1}) == "2"


def test_outside_langgraph_a_pause_is_raised_and_resumed_by_the_calls_id():
    tool, arguments = GraphTool.of(flightreel.as_tool(cases.interrupting)), {"x": 1}
    with pytest.raises(GraphPaused, match="approve"):
        tool.invoke(arguments, Caller("call-1"))
    assert "ask:2:yes" in tool.invoke(arguments, Caller("call-1", resume="yes"))


def test_what_is_not_a_graph_or_not_a_tools_name_is_refused():
    with pytest.raises(TypeError, match="compile"):
        flightreel.as_tool(StateGraph(Refund))
    with pytest.raises(ValueError, match="letters"):
        flightreel.as_tool(refund, name="give back")
