import asyncio
import threading
import uuid
from typing import Annotated

import pytest
import requests
from langchain.agents import create_agent
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

import flightreel
from flightreel import stops, values
from flightreel.protocol import Decision
from tests.calls.harness import Person, State, graph_of, record
from tests.support.model_server import tool_call

done = []


@pytest.fixture(autouse=True)
def _nothing_done():
    done.clear()


@tool
def refund(amount: int) -> str:
    """Pays the customer back."""
    done.append(amount)
    return f"refunded {amount}"


@tool
def look_up(key: str) -> str:
    """Reads."""
    done.append(key)
    return f"{key} #{len(done)}"


def refunding(amount):
    return refund.invoke({"amount": amount})


@pytest.fixture
def agent(model):
    """Calls the tool once with these arguments, and then repeats its result."""

    def build(one_tool, checkpointer=None, **arguments):
        def script(request):
            last = request["messages"][-1]
            return (
                f"said: {last['content']}"
                if last["role"] == "tool"
                else tool_call(one_tool.name, **arguments)
            )

        model.script = script
        chat = ChatOpenAI(model="m", base_url=model.url, api_key="scripted")
        return create_agent(chat, [one_tool], checkpointer=checkpointer)

    return build


def chat(graph, **options):
    return record(graph, state={"messages": [("user", "hi")]}, **options)


def texts(state):
    return [message.content for message in state["messages"]]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_unedited_agent_replays_with_no_model_request_tool_call_or_http_request(
    agent, model, web, is_async
):
    @tool
    def pay(amount: int) -> int:
        """Pays."""
        done.append(amount)
        return requests.post(web.url + "/pay", json={"amount": amount}).status_code

    run = chat(agent(pay, amount=100), is_async=is_async)
    assert [step.kind for step in run.calls] == ["model", "tool", "http", "model"]

    for node in run.of_kind("node"):
        assert texts(run.replay(node).state) == texts(run.state)
    assert (len(model.requests), done, len(web.seen)) == (2, [100], 1)


def test_a_served_result_answers_the_new_tool_call_id(agent):
    replay = chat(agent(refund, amount=100)).replay("model", live_models=True)

    _, asked, answered, _ = replay.state["messages"]
    assert answered.tool_call_id == asked.tool_calls[0]["id"] and done == [100]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("decision", "ran", "told"),
    [
        ("continue", [80], "refunded 80"),
        (("continue", {"amount": 70}), [70], "refunded 70"),
        (("answer", {"paid": True}), [], '{"paid": true}'),
        (lambda asked: ("answer", asked.recorded_output), [], "refunded 100"),
        (("reject", "Too much."), [], "The call to refund was rejected and did not run. Reason: Too much."),
    ],
)
def test_a_changed_call_waits_for_a_decision(agent, model, decision, ran, told, is_async):
    run, person = chat(agent(refund, amount=100), is_async=is_async), Person(decision)
    done.clear()

    replay = run.replay(
        "m", output={"tool_calls": [{"name": "refund", "args": {"amount": 80}}]}, person=person
    )

    [asked] = person.questions
    assert (asked.reason, asked.value, asked.recorded_input) == ("held", {"amount": 80}, {"amount": 100})
    assert "amount was 100, now 80" in asked.detail
    _, wanted, answered, last = replay.state["messages"]
    assert done == ran and last.content == f"said: {told}"
    assert answered.tool_call_id == wanted.tool_calls[0]["id"]
    assert replay.step("refund").held and replay.step("refund").origin == ("executed" if ran else "stubbed")


def test_an_edit_that_does_not_fit_asks_again():
    person = Person(("continue", {"amount": "lots"}), ("continue", {"amount": 3}))

    replay = record(refunding, 1).replay(input={"given": 2}, person=person)

    assert "amount: Input should be a valid integer" in person.questions[1].detail
    assert replay.got == "refunded 3" and done == [1, 3]


def test_no_except_clause_gets_past_a_hold():
    def stubborn(amount):
        for _ in range(3):
            try:
                return refunding(amount)
            except BaseException:
                continue
        return None

    replay = record(stubborn, 1).replay(input={"given": 2})

    assert replay.outcome.status == "paused" and "--allow refund" in replay.outcome.error and done == [1]
    assert replay.step("refund").status == "paused" and replay.step("refund").held


def test_an_async_hold_leaves_the_event_loop_running():
    ticked = threading.Event()

    @tool
    async def pay(amount: int) -> int:
        """Pays."""
        return amount

    async def work(amount):
        ticked.clear()
        asyncio.get_running_loop().call_soon(ticked.set)
        return await pay.ainvoke({"amount": amount})

    person = Person(lambda _: "continue" if ticked.wait(30) else "stop")

    assert record(work, 1).replay(input={"given": 2}, person=person).got == 2


def test_a_call_whose_node_gave_up_waiting_never_runs():
    gave_up, approved = threading.Event(), threading.Event()

    @tool
    async def pay(amount: int) -> None:
        """Pays."""
        done.append(amount)

    async def work(amount):
        try:
            await asyncio.wait_for(pay.ainvoke({"amount": amount}), None if amount == 1 else 0.05)
        except TimeoutError:
            gave_up.set()
            await asyncio.to_thread(approved.wait, 30)
            await asyncio.sleep(0.05)

    person = Person(lambda _: gave_up.wait(30) and (approved.set() or "continue"))

    assert record(work, 1).replay(input={"given": 2}, person=person).step("pay").status == "cancelled"
    assert done == [1]


def test_allow_and_stubs_decide_in_advance():
    run = record(refunding, 1)

    stubbed = run.replay(input={"given": 2}, stubs={"refund": "ok"})
    allowed = run.replay(input={"given": 3}, allow=["refund"])

    assert (stubbed.got, allowed.got, done) == ("ok", "refunded 3", [1, 3])
    assert [caveat.name for caveat in allowed.caveats("live_call")] == ["refund"]


def test_a_second_identical_write_is_held_not_served():
    replay = record(refunding, 1).replay(code=lambda amount: [refunding(amount), refunding(amount)])

    assert replay.outcome.status == "paused" and "used up" in replay.outcome.error and done == [1]


def test_the_chosen_tool_is_held_even_when_nothing_changed():
    run = record(refunding, 1)

    assert run.replay("refund", scope="node").outcome.status == "paused"
    assert (
        run.replay("refund", scope="node", input={"amount": 5}, allow=["refund"]).outcome.output
        == "refunded 5"
    )
    assert run.replay("refund", output="made up").got == "made up"
    assert "amount" in run.replay("refund", input={"amount": "lots"}, allow=["refund"]).outcome.error
    assert done == [1, 5]


def test_a_tool_whose_code_changed_is_not_served():
    @tool("refund")
    def fixed(amount: int) -> str:
        """Pays the customer back."""
        return f"refunded {amount - 20}"

    replay = record(refunding, 100).replay(code=lambda amount: fixed.invoke({"amount": amount}))

    assert replay.outcome.status == "paused" and "code has changed" in replay.outcome.error


@pytest.mark.parametrize("marked_by", ["init", "decorator", "mcp"])
def test_a_changed_read_is_live_and_labelled(read_only, marked_by):
    def read(key: str) -> str:
        """Reads."""
        return key.upper()

    reader = tool(flightreel.tool(read_only=True)(read) if marked_by == "decorator" else read)
    reader.metadata = {"readOnlyHint": marked_by == "mcp"}
    read_only("read" if marked_by == "init" else "other")

    replay = record(reader.invoke, "a").replay(input={"given": "b"})

    assert replay.got == "B" and len(replay.calls) == 1
    assert [caveat.name for caveat in replay.caveats("live_read")] == ["read"]


def test_a_changed_read_only_tool_still_sees_yesterdays_responses(web, read_only):
    read_only("price")

    def pricing(factor):
        def today(item: str) -> int:
            return requests.get(web.url + "/price").json()["count"] * 10

        def yesterday(item: str) -> int:
            return requests.get(web.url + "/price").json()["count"]

        return tool("price", description="Reads.")(today if factor else yesterday).invoke

    assert record(pricing(0), "tea").replay(code=pricing(10)).got == 10 and len(web.seen) == 1


def test_an_allowed_tool_really_makes_its_requests(web):
    @tool
    def pay(note: str) -> int:
        """Pays."""
        return requests.post(web.url + "/pay", json={}).json()["count"]

    assert record(pay.invoke, "a").replay(input={"given": "b"}, allow=["pay"]).got == 2


def test_a_masked_argument_is_held_even_if_the_tool_is_allowed():
    run = record(
        lambda given: look_up.invoke(given["password"] + given["n"]), {"password": "hunter2", "n": "1"}
    )
    edit = {"given": run.step("work").state.input["given"] | {"n": "2"}}

    replay = run.replay(input=edit, allow=["look_up"])

    assert replay.outcome.status == "paused" and "does not hold" in replay.outcome.error and len(done) == 1


def test_a_fresh_id_matches_but_an_edited_one_does_not():
    fresh = record(lambda _: look_up.invoke(str(uuid.uuid4())))
    given = record(look_up.invoke, str(uuid.uuid4()))

    assert fresh.replay().origins == given.replay().origins == ["recorded"]
    assert given.replay(input={"given": str(uuid.uuid4())}).outcome.status == "paused"


def test_an_id_that_the_code_names_must_match():
    first, second = str(uuid.uuid4()), str(uuid.uuid4())

    replay = record(lambda _: look_up.invoke(first)).replay(code=lambda _: look_up.invoke(second))

    assert replay.outcome.status == "paused"


def test_a_served_result_echoes_the_fresh_id_and_later_calls_still_match():
    def work(_):
        key = uuid.uuid4().hex
        return key, look_up.invoke(look_up.invoke(key))

    replay = record(work).replay()

    assert replay.origins == ["recorded"] * 2 and replay.got[1] == f"{replay.got[0]} #1 #2"


def test_what_a_served_tool_wrote_to_the_state_is_written_again():
    @tool
    def save(text: str) -> str:
        """Writes to the state."""
        get_config()["configurable"]["__pregel_send"]([("given", text)])
        return "saved"

    replay = record(lambda _: save.invoke("a file")).replay()

    assert replay.state == {"given": "a file", "got": "saved"} and replay.origins == ["recorded"]


def test_a_chosen_tool_keeps_its_edit_across_its_own_interrupt():
    @tool
    def careful(amount: int) -> str:
        """Asks first."""
        return f"{interrupt('Sure?')}: {amount}"

    graph = graph_of(lambda amount: careful.invoke({"amount": amount})).builder.compile(InMemorySaver())
    run = record(graph, 1, config={"configurable": {"thread_id": "t"}})

    assert (
        run.replay("careful", input={"amount": 2}, allow=["careful"], person=Person(("answer", "yes"))).got
        == "yes: 2"
    )


def test_a_repeated_call_gets_the_answer_of_its_own_turn():
    builder = StateGraph(State).add_node(
        "poll", lambda state: {"got": [*state["got"], look_up.invoke("job")]}
    )
    builder.add_edge(START, "poll").add_conditional_edges(
        "poll", lambda s: END if len(s["got"]) > 2 else "poll"
    )
    run = record(builder.compile(), state={"got": []})

    assert run.replay("poll#2").got == ["job #1", "job #2", "job #3"]
    longer = run.replay("poll#3", input={"got": []})
    assert longer.outcome.status == "paused" and longer.calls[0].state.output == "job #3"


def test_injected_state_is_part_of_the_call(agent):
    @tool
    def quote(runtime: ToolRuntime) -> str:
        """Quotes the user."""
        done.append("quote")
        return runtime.state["messages"][0].content

    run = chat(agent(quote))

    assert (
        run.step("quote").state.input == {} and texts(run.replay("model", live_models=True).state)[2] == "hi"
    )
    edited = run.replay("model", input={"messages": [{"role": "user", "content": "bye"}]})
    assert edited.outcome.status == "paused" and "injected" in edited.outcome.error and done == ["quote"]


def test_a_command_is_served_with_todays_ids_and_executes_once_changed(agent):
    @tool
    def hand_off(state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> Command:
        """Hands off."""
        done.append("hand_off")
        return Command(
            update={"messages": [*state["messages"], ToolMessage("over", tool_call_id=runtime.tool_call_id)]}
        )

    run = chat(agent(hand_off))

    assert texts(run.replay("model", live_models=True).state) == ["hi", "", "over", "said: over"]
    assert done == ["hand_off"]
    edited = run.replay("model", input={"messages": [{"role": "user", "content": "bye"}]})
    assert texts(edited.state) == ["bye", "", "over", "said: over"] and len(done) == 2


def test_a_tool_that_runs_a_graph_executes_under_the_rules(agent):
    inner = graph_of(refunding)

    @tool
    def delegate(amount: int) -> str:
        """Runs a graph."""
        return inner.invoke({"given": amount})["got"]

    run = chat(agent(delegate, amount=100))

    again = run.replay("tools")
    assert (again.step("delegate").origin, again.step("refund").origin) == ("executed", "recorded")
    inside = run.replay("work", input={"given": 80}, stubs={"refund": "pretend"})
    assert texts(inside.state)[-1] == "said: pretend" and not inside.step("delegate").held and done == [100]


def test_invalid_arguments_go_back_to_the_model_without_a_hold(agent):
    run = chat(agent(refund, amount="lots"))

    assert texts(run.replay("model").state) == texts(run.state)
    changed = run.replay("m", output={"tool_calls": [{"name": "refund", "args": {"amount": "more"}}]})
    assert "valid integer" in texts(changed.state)[-1] and not done


def test_a_tool_that_asks_for_approval_asks_again_and_is_then_served_from_the_resumed_run(agent):
    @tool
    def careful(amount: int) -> str:
        """Asks first."""
        done.append(interrupt("Sure?"))
        return "paid"

    graph, thread = agent(careful, InMemorySaver(), amount=1), {"configurable": {"thread_id": "t"}}
    paused = chat(graph, config=thread)
    resumed = record(graph, state=Command(resume="yes"), config=thread)
    assert paused.step("careful").status == "paused"
    person = Person(("answer", "yes"))

    replay = paused.replay("model", then=[resumed], person=person)

    assert [asked.reason for asked in person.questions] == ["interrupt"]
    assert texts(replay.state)[-1] == "said: paid" and set(replay.origins) == {"recorded"}
    other = Person(("answer", "no"), "stop")
    paused.replay("model", then=[resumed], person=other)
    assert [asked.reason for asked in other.questions] == ["interrupt", "held"] and done == ["yes"]


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        done.append(query)
        return [Document(f"about {query}")]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_retriever_is_a_read_only_tool(is_async):
    def find(query):
        return (asyncio.run(Shelf().ainvoke(query)) if is_async else Shelf().invoke(query))[0].page_content

    run = record(find, "tea")

    assert run.replay().got == "about tea" and done == ["tea"]
    assert run.replay(input={"given": "jam"}).caveats("live_read")[0].name == "Shelf"
    assert run.replay("Shelf", output=["typed in"]).got == "typed in"


def test_offline_nothing_goes_live(agent, model, read_only):
    read_only("look_up")
    run, talk = record(look_up.invoke, "a"), chat(agent(refund, amount=1))
    done.clear()

    assert run.replay(offline=True).got == "a #1"
    assert run.replay(offline=True, input={"given": "b"}, stubs={"look_up": "stub"}).got == "stub"
    missed = run.replay(offline=True, input={"given": "b"}, allow=["look_up"]).outcome
    assert missed.status == "failed" and "look_up is not answered by the recording" in missed.error
    assert talk.replay("model", offline=True, input={"messages": ["other"]}).outcome.status == "failed"
    assert not done and len(model.requests) == 2


def test_breakpoints_in_a_replay_edit_the_arguments_and_the_result():
    points = [{"node": "look_up", "when": "before"}, {"node": "work", "kind": "tool", "when": "after"}]
    person = Person(("continue", {"key": "b"}), ("continue", "changed"))

    replay = record(lambda key: look_up.invoke({"key": key}), "a").replay(
        breakpoints=points, allow=["look_up"], person=person
    )

    assert [asked.value for asked in person.questions] == [{"key": "a"}, "b #2"]
    assert replay.got == "changed" and replay.calls[0].state.input == {"key": "b"}


class Gate:
    """Stands where a debugged application's connection to the collector does. Asked twice, it rejects."""

    def __init__(self, **decision):
        self.decision = decision

    def stops_at(self, spot):
        return spot.name == "refund" and spot.when == "before"

    def wait_at(self, spot):
        return Decision(**({"action": "reject"} if spot.detail else self.decision), decided_by="tester")


@pytest.mark.parametrize(
    ("decision", "ran", "told"),
    [
        ({"action": "reject"}, [], "was rejected"),
        ({"action": "continue", "value": {"amount": 5}}, [5], "refunded 5"),
        ({"action": "continue", "value": {"amount": "lots"}}, [], "was rejected"),
        ({"action": "continue", "value": {"amount": 5, "note": values.MASK}}, [], "was rejected"),
    ],
)
def test_a_gate_in_a_live_run_decides_and_is_recorded(agent, monkeypatch, decision, ran, told):
    monkeypatch.setattr(stops, "watcher", Gate(**decision))

    run = chat(agent(refund, amount=100))

    assert done == ran and told in texts(run.state)[-1]
    assert run.step("refund").attributes["flightreel.edited_by"] == "tester"
