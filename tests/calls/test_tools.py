import asyncio
import uuid
from typing import Annotated

import pytest
import requests
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, create_retriever_tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

import flightreel
from flightreel.calls.active import ANY_CODE
from tests.calls.harness import Person, State, graph_of, record
from tests.calls.toolbox import chat, done, look_up, refund, refunding, texts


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


def test_a_tool_whose_code_changed_is_not_served():
    @tool("refund")
    def fixed(amount: int) -> str:
        """Pays the customer back."""
        return f"refunded {amount - 20}"

    run = record(refunding, 100)
    replay = run.replay(code=lambda amount: fixed.invoke({"amount": amount}))

    assert replay.outcome.status == "paused" and "code has changed" in replay.outcome.error
    run.step("refund").entry["code"] = ANY_CODE
    assert run.replay(code=lambda amount: fixed.invoke({"amount": amount})).got == "refunded 100"


@pytest.mark.parametrize("marked_by", ["init", "decorator", "mcp", "langchain.mcp"])
def test_a_changed_read_is_live_and_labelled(read_only, marked_by):
    def read(key: str) -> str:
        """Reads."""
        return key.upper()

    reader = tool(flightreel.tool(read_only=True)(read) if marked_by == "decorator" else read)
    nested = {"tool": {"annotations": {"read_only_hint": marked_by == "langchain.mcp"}}}
    reader.metadata = {"readOnlyHint": marked_by == "mcp", "mcp": nested}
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


def test_a_command_is_served_with_todays_ids_and_rehearsed_once_its_state_changes(agent, fenced):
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


def test_a_tool_that_runs_a_graph_is_served_whole_unless_the_chosen_step_is_inside(agent):
    inner = graph_of(refunding)

    @tool
    def delegate(amount: int) -> str:
        """Runs a graph."""
        return inner.invoke({"given": amount})["got"]

    run = chat(agent(delegate, amount=100))

    again = run.replay("tools")
    assert [step.origin for step in again.of_kind("tool")] == ["recorded"]
    assert texts(again.state) == texts(run.state)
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


def test_a_retriever_tool_is_read_only():
    search = create_retriever_tool(Shelf(), "search", "Searches.")

    assert record(search.invoke, "tea").replay(input={"given": "jam"}).got == "about jam"


def test_calls_that_race_each_get_their_own_answer():
    keys = [str(uuid.uuid4()) for _ in range(6)]
    run = record(look_up.batch, keys)

    replay = run.replay(input={"given": keys[::-1]})

    assert replay.got == run.got[::-1] and set(replay.origins) == {"recorded"}


class Rates:
    def today(self):
        return 100


class Pricing:
    def __init__(self):
        self.rates = Rates()

    def quote(self):
        return self.rates.today()


class QuoteTool(BaseTool):
    name: str = "quote"
    description: str = "Quotes."
    pricing: object

    def _run(self, order: str):
        return self.pricing.quote()


def closing_over(pricing):
    @tool
    def quote(order: str):
        """Quotes."""
        return pricing.quote()

    return quote


@pytest.mark.parametrize("build", [closing_over, lambda pricing: QuoteTool(pricing=pricing)])
def test_a_tool_is_not_served_once_a_method_of_an_object_that_it_was_given_has_changed(build, monkeypatch):
    def using(pricing):
        quote = build(pricing)
        return lambda _: quote.invoke("A-1")

    run = record(using(Pricing()))

    assert run.replay().origins == run.replay(code=using(None)).origins == ["recorded"]
    monkeypatch.setattr(Rates, "today", lambda self: 80)
    assert "code has changed" in run.replay().outcome.error
    assert run.replay(allow=["quote"]).got == 80
