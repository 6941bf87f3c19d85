"""What a replay executes, what it serves, and what it refuses."""

import asyncio
import operator
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.runnables import RunnableLambda
from langgraph import channels, types
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState
from langgraph.managed import RemainingSteps
from langgraph.pregel import NodeBuilder, Pregel
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command
from pydantic import BaseModel, Field, field_validator

import flightreel
from flightreel.core import settings
from flightreel.integrations.langgraph.replay import graphs
from flightreel.schema.recorded_run import RecordedRun
from tests.langgraph import cases
from tests.langgraph.cases import RAN, State, chain, double, inc, step, wire
from tests.langgraph.harness import Recorded, record, replay, thread


def recorded(graph, given=None, config=None, **options):
    run = record(lambda: graph.invoke(given or {"x": 1}, config, **options), raises=Exception)
    RAN.clear()
    return run


@pytest.mark.parametrize(
    ("graph", "target", "edit", "ran", "output"),
    [
        (cases.parallel, "a", {"x": 10}, ["a"], {"log": ["a:10"], "x": 20}),
        (cases.subgraph, "s2", {"x": 10}, ["s2"], {"x": 20}),
        (cases.subgraph, "inner", {"x": 10}, ["s1", "s2", "s3"], {"x": 23}),
        (cases.map_reduce, "work#3", None, ["work"], {"log": ["work:30"]}),
        (cases.functional, "second", {"x": 10}, ["flow", "second"], 20),
    ],
)
def test_one_step_alone_gives_its_own_output(graph, target, edit, ran, output):
    assert replay(graph, recorded(graph), target, scope="node", input=edit).state == output
    assert ran == RAN


def test_each_step_says_where_its_result_came_from():
    run = recorded(cases.barrier, {"x": 1, "y": 7})
    again = replay(cases.barrier, run, "a", input={"x": 10})
    assert (again.nodes("executed"), again.nodes("recorded")) == (["a", "c"], ["b1", "b2"])
    assert [step.name for step in again.steps if step.edited] == ["a"]
    assert {step.name: step.replays_step for step in again.steps} == {
        step.name: step.id for step in run.steps
    }


def test_the_whole_run_replays_with_an_edited_input_and_its_threads_memory():
    config = thread()
    cases.thread.invoke({"x": 1}, config)
    again = replay(cases.thread, recorded(cases.thread, {"y": 5}, config), "thread", input={"x": 10})
    assert again.state == {"x": 11, "y": 5, "log": ["a:1", "b:2", "a:10", "b:11"]}


def test_a_replay_can_be_replayed():
    first = replay(cases.subgraph, recorded(cases.subgraph), "s2", input={"x": 10})
    for name in ("subgraph", "child", "s2", "s3", "post"):
        assert replay(cases.subgraph, first, name).state == first.state, name
    sent = replay(cases.map_reduce, recorded(cases.map_reduce), "work#2", input={"x": 99})
    assert "work:99" in replay(cases.map_reduce, sent, "work#2").state["log"]


def test_a_late_start_loads_no_more_than_an_early_one(monkeypatch):
    graph = chain({f"n{at}": step("n", inc) for at in range(200)}).compile()
    run, loaded, details = recorded(graph, config={"recursion_limit": 300}), [], RecordedRun.details
    monkeypatch.setattr(
        RecordedRun, "details", lambda self, steps: loaded.extend(steps) or details(self, steps)
    )
    assert replay(graph, run, "n198").state == run.result
    assert len(RAN) == 2
    assert {step.name for step in loaded} == {
        f"{__name__}:test_a_late_start_loads_no_more_than_an_early_one",
        "n198",
    }


def test_the_steps_that_remain_are_those_of_the_recording():
    class Counted(State):
        remaining: RemainingSteps

    graph = chain({"a": step("a"), "b": lambda state: {"y": state["remaining"]}}, Counted).compile()
    run = recorded(graph, config={"recursion_limit": 9})
    assert replay(graph, run, "b").state["y"] == run.result["y"] == 7
    assert "remaining: is computed by LangGraph" in replay(graph, run, "b", input={"remaining": 1}).refusal


def test_a_served_node_repeats_what_it_wrote_before_it_returned():
    def sender(state, config):
        config["configurable"]["__pregel_send"]([("log", ["sent"])])
        return {"y": 3}

    graph = wire({"a": step("a"), "sender": sender}, [(START, "a"), (START, "sender")]).compile()
    again = replay(graph, recorded(graph), "a")
    assert (again.nodes("recorded"), again.state) == (["sender"], {"x": 1, "y": 3, "log": ["a:1", "sent"]})


def test_a_served_node_removes_the_message_that_now_stands_in_the_recorded_ones_place():
    nodes = {
        "a": lambda state: None,
        "draft": lambda state: {"messages": [("ai", "draft")]},
        "trim": lambda state: {"messages": [RemoveMessage(id=state["messages"][-1].id)]},
    }
    graph = wire(nodes, [(START, "a"), (START, "draft"), ("draft", "trim")], MessagesState).compile()
    again = replay(graph, recorded(graph, {"messages": ["hi"]}), "a")
    assert (again.nodes("recorded"), cases.view(again.state)) == (["draft", "trim"], {"messages": ["hi"]})


def test_a_served_nodes_router_decides_again_once_the_state_has_changed():
    def route(state: State):
        return "big" if state["x"] > 5 else END

    nodes = {"a": step("a"), "b1": step("b1"), "b2": (lambda state: None, {"input_schema": cases.OnlyY})}
    builder = wire({**nodes, "big": step("big")}, [(START, "a"), (START, "b1"), ("b1", "b2")])
    graph = builder.add_conditional_edges("b2", route).compile()
    again = replay(graph, recorded(graph, {"x": 1, "y": 1}), "a", input={"x": 10})
    assert (again.nodes("recorded"), again.nodes("executed")) == (["b1", "b2"], ["a", "big"])


def test_a_node_that_changed_the_state_in_place_is_executed_rather_than_served():
    class Shop(cases.OnlyY):
        items: list

    nodes = {
        "a": (lambda state: None, {"input_schema": cases.OnlyY}),
        "b1": lambda state: None,
        "b2": lambda state: state["items"].append("tea"),
        "b3": lambda state: {"y": len(state["items"])},
    }
    graph = wire(nodes, [(START, "a"), (START, "b1"), ("b1", "b2"), ("b2", "b3")], Shop).compile()
    again = replay(graph, recorded(graph, {"y": 0, "items": []}), "a")
    assert (again.state, again.nodes("recorded")) == ({"y": 1, "items": ["tea"]}, ["b1"])


def test_so_is_one_that_also_returns_the_list_that_it_appended_to():
    def append(state):
        state["log"].append("b")
        return {"log": state["log"]}

    nodes = {"a": (lambda state: None, {"input_schema": cases.OnlyY}), "b": append}
    graph = wire(nodes, [(START, "a"), (START, "b")]).compile()
    run = recorded(graph)
    assert replay(graph, run, "a").state == run.result == {"x": 1, "log": ["b", "b"]}


@pytest.mark.parametrize(
    ("change", "origin"),
    [
        (lambda state: state["facts"].update(seen=True), "executed"),
        (lambda state: state["messages"].insert(0, AIMessage("first", id="0")), "executed"),
        (lambda state: setattr(state["messages"][0], "content", "changed"), "executed"),
        (lambda state: None, "recorded"),
    ],
)
def test_a_change_in_place_is_noticed_under_any_reducer(change, origin):
    class Chat(MessagesState):
        facts: Annotated[dict, operator.or_]

    def b(state):
        change(state)
        return Command(update={"facts": {"b": 1}, "messages": [("ai", "from b")]})

    def c(state):
        return {"facts": {"texts": [message.content for message in state["messages"]]}}

    nodes = {"a": lambda state: {"messages": ["from a"]}, "b": b, "c": c}
    graph = wire(nodes, [(START, "a"), (START, "b"), (["a", "b"], "c")], Chat).compile()
    run = recorded(graph, {"messages": ["hi"], "facts": {"given": 1}})

    again = replay(graph, run, "a")

    assert (again.state["facts"], again.one("b").origin) == (run.result["facts"], origin)


def test_a_subgraph_with_its_own_memory_is_not_left_behind_by_serving():
    inner = chain({"note": step("note")}).compile(checkpointer=True)

    def count(state: cases.OnlyY):
        return {"y": len(inner.invoke({"x": 0})["log"])}

    nodes = {"count": count, "tick": step("tick"), "slow": lambda state: None}
    builder = wire(nodes, [(START, "count"), (START, "slow"), ("count", "tick")])
    builder.add_conditional_edges("tick", lambda state: "count" if state["y"] < 3 else END)
    graph = builder.compile(checkpointer=InMemorySaver())
    run = recorded(graph, config=thread())
    again = replay(graph, run, "slow")
    assert (again.state, again.nodes("executed").count("note")) == (run.result, 2)


def test_a_builder_compiled_twice_is_one_graph():
    builder = chain({"a": step("a")})
    kept = builder.compile(name="twice"), builder.compile(name="twice", checkpointer=InMemorySaver())
    found = [graph.source for graph in graphs() if graph.source.name == "twice"]
    assert len(found) == 1
    assert found[0] in kept


def test_changed_code_runs_in_a_subgraph_that_the_chosen_step_leads_to():
    def build(fn):
        return chain({"pre": step("pre"), "child": chain({"s": step("s", fn)}).compile()}).compile()

    assert replay(build(lambda x: -x), recorded(build(inc)), "pre").state["x"] == -1


def test_serving_a_node_whose_code_changed_is_noted():
    def build(b):
        return wire({"a": step("a"), "b": b}, [(START, "a"), (START, "b")]).compile()

    again = replay(build(step("b", double)), recorded(build(step("b", inc))), "a")
    assert (again.state["x"], [caveat.name for caveat in again.caveats("code_changed")]) == (2, ["b"])


def test_a_sibling_that_failed_runs_again():
    def build(b):
        return wire({"a": step("a"), "b": b}, [(START, "a"), (START, "b")]).compile()

    run = recorded(build(lambda state: 1 / 0))
    assert replay(build(step("b")), run, "a").state["log"] == ["a:1", "b:1"]


def test_a_retry_of_a_failed_run_keeps_what_its_siblings_had_finished():
    broken, config = [True], thread()

    def b(state):
        assert not broken
        return {"log": [f"b:{state['x']}"]}

    nodes = {"a": step("a"), "b": b, "c": step("c")}
    graph = wire(nodes, [(START, "a"), (START, "b"), (["a", "b"], "c")]).compile(checkpointer=InMemorySaver())
    recorded(graph, config={**config, "max_concurrency": 1})
    broken.clear()
    retried = record(lambda: graph.invoke(None, config))
    assert replay(graph, retried, "b", input={"x": 5}).state["log"] == ["a:1", "b:5", "c:5"]


def test_inner_graphs_that_ran_side_by_side_are_told_apart_by_their_inputs():
    inner, order = cases.build_inner(), [1, 2, 3]

    async def fan(state):
        results = await asyncio.gather(*(inner.ainvoke({"x": x}) for x in order))
        return {"log": sorted(str(result["x"]) for result in results)}

    graph = chain({"fan": fan}).compile()
    run = record(lambda: asyncio.run(graph.ainvoke({"x": 1})))
    chosen = next(step for step in run.named("s2") if step.state.input == {"x": 2})
    order.reverse()
    assert replay(graph, run, chosen.id, input={"x": 10}).state["log"] == ["21", "7", "9"]


def test_an_inner_graph_that_ended_before_the_chosen_one_is_served():
    inner = cases.build_inner()
    graph = chain({"twice": lambda state: inner.invoke(inner.invoke({"x": state["x"]}))}).compile()
    assert replay(graph, recorded(graph), "s2#2", input={"x": 10}).state["x"] == 21
    assert RAN == ["s2", "s3"]


def test_a_graph_in_a_plain_thread_with_a_thread_id_of_its_own_keeps_its_memory():
    inner, config = chain({"note": step("note")}).compile(checkpointer=InMemorySaver()), thread()

    def count(state):
        found = []
        worker = threading.Thread(target=lambda: found.extend(inner.invoke({"x": state["x"]}, config)["log"]))
        worker.start()
        worker.join()
        return {"log": found}

    graph = chain({"count": count}).compile()
    graph.invoke({"x": 1})
    run = recorded(graph, {"x": 2})
    assert replay(graph, run, "count", input={"x": 9}).state["log"] == ["note:1", "note:9"]
    assert inner.get_state(config).values["log"] == ["note:1", "note:2"]


def test_a_graph_inside_a_plain_graph_replays_and_so_does_the_reverse():
    @flightreel.node
    def triple(x: int):
        RAN.append("triple")
        return x * 3

    @flightreel.graph
    def innermost(x: int):
        return triple(x)

    middle = chain({"a": step("a", inc), "b": lambda state: {"x": innermost(state["x"])}}).compile()

    @flightreel.graph
    def outer(x: int):
        return middle.invoke({"x": x})["x"] + 1

    run = record(lambda: outer(1))
    RAN.clear()
    assert replay(outer, run, "b", input={"x": 10}).state == 31
    assert replay(outer, run, "triple", input={"x": 20}).state == 61
    assert RAN == ["triple", "triple"]


def test_a_remote_graphs_request_is_served():
    class Far(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(b'event: values\ndata: {"x": 8}\n\n')

    with HTTPServer(("127.0.0.1", 0), Far) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        remote = RemoteGraph("far", url=f"http://127.0.0.1:{server.server_port}", api_key="none")
        graph = chain({"a": step("a"), "far": remote}).compile()
        run = recorded(graph)
    assert replay(graph, run, "a").state == run.result == {"x": 8, "log": ["a:1"]}


def test_a_hand_built_graph_replays():
    def node(name, reads, writes, fn):
        return NodeBuilder().subscribe_only(reads).do(lambda x: RAN.append(name) or fn(x)).write_to(writes)

    graph = Pregel(
        nodes={"one": node("one", "a", "b", inc), "two": node("two", "b", "c", double)},
        channels={name: channels.LastValue(int) for name in "abc"},
        input_channels="a",
        output_channels="c",
    )
    assert replay(graph, recorded(graph, 1), "two", input=10).state == 20
    assert RAN == ["two"]


def test_a_node_made_of_several_runnables_is_served_whole():
    piped = RunnableLambda(lambda state: state["x"]) | (lambda x: {"y": x + 1})
    graph = wire({"a": step("a"), "piped": piped}, [(START, "a"), (START, "piped")]).compile()
    again = replay(graph, recorded(graph), "a", input={"x": 10})
    assert (again.nodes("recorded"), again.state["y"]) == (["piped"], 2)


def test_an_entrypoint_has_its_previous_value_and_a_failed_task_before_the_chosen_one_fails_again():
    @task
    def risky():
        RAN.append("risky")
        raise KeyError("gone")

    @task
    def add(a, b=0):
        return a + b

    @entrypoint(checkpointer=InMemorySaver())
    def flow(x, *, previous=None):
        with pytest.raises(KeyError):
            risky().result()
        return add(x, b=previous or 0).result()

    config = thread()
    flow.invoke(100, config)
    run = recorded(flow, 1, config)
    assert replay(flow, run, "add", input={"a": 5}).state == 105
    assert RAN == []
    assert replay(flow, run, "flow", input=7).state == 107


class Order(BaseModel):
    amount: int = Field(1, gt=0)
    basket: cases.Basket = cases.Basket()
    note: str = ""

    @field_validator("note")
    @classmethod
    def mark(cls, note):
        return note + "!"


ordering = chain({"quote": lambda state: {"amount": state.amount + len(state.note)}}, Order).compile()


def test_a_state_class_converts_its_values_once_and_its_defaults_stay_out_of_the_state():
    run = recorded(ordering, {"note": "hi"})
    assert replay(ordering, run, "quote").state == run.result == {"amount": 4, "note": "hi"}


@pytest.mark.parametrize(
    ("graph", "given", "target", "edit", "complaint"),
    [
        (cases.linear, None, "b", {"x": "ten"}, "x: expected a whole number"),
        (cases.linear, None, "b", {"log": ["a", 2]}, "log[1]: expected text"),
        (cases.linear, None, "b", {"z": 1}, "z: is not a key of the state, which has x, y, log"),
        (cases.linear, None, "b", [1], "should be an object"),
        (cases.linear, None, "linear", {"x": "ten"}, "x: expected a whole number"),
        (cases.subgraph, None, "s2", {"x": None}, "x: expected a whole number"),
        (cases.map_reduce, None, "work#2", {"x": "ten"}, "x: expected a whole number"),
        (cases.agent, {"messages": ["go"]}, "s2", {"x": "ten"}, "x: expected a whole number"),
        (cases.messages, {"messages": ["go"]}, "trim", {"messages": [3]}, "messages[0]: expected a message"),
        (ordering, {"amount": 1}, "quote", {"amount": 0}, "amount: Input should be greater than 0"),
        (ordering, {"amount": 1}, "quote", {"basket": {"items": [1]}}, "basket.items[0]: expected text"),
        (cases.linear, None, "b", {"x": {"$type": "os:system", "command": "true"}}, "os:system"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused_by_its_path_before_anything_runs(
    graph, given, target, edit, complaint
):
    refused = replay(graph, recorded(graph, given), target, input=edit)
    assert complaint in refused.refusal
    assert (RAN, refused.steps) == ([], [])


def test_an_edit_may_give_messages_as_plain_json():
    edit = {"messages": [{"role": "user", "content": "bye"}]}
    again = replay(cases.messages, recorded(cases.messages, {"messages": ["hi"]}), "draft", input=edit)
    assert cases.view(again.state) == {"messages": ["bye", "re: bye"]}


def test_a_node_that_is_gone_is_refused():
    assert "has no node c" in replay(cases.linear_downstream_renamed, recorded(cases.linear), "c").refusal


def test_a_sibling_that_is_gone_is_refused():
    today = wire({"a": step("a")}, [(START, "a")]).compile(name="parallel")
    assert "waiting on the node b" in replay(today, recorded(cases.parallel), "a").refusal
    assert RAN == []


def test_a_join_that_had_already_fired_may_have_changed():
    run = recorded(cases.barrier, {"x": 1, "y": 7})
    assert replay(cases.barrier_source_renamed, run, "c").state == run.result


def test_a_run_with_a_span_missing_is_refused():
    run = recorded(cases.parallel)
    damaged = Recorded([step for step in run.steps if step.name != "b"])
    assert "spans missing" in replay(cases.parallel, damaged, "a").refusal
    assert RAN == []


def test_a_type_that_todays_code_lacks_is_refused():
    run = recorded(cases.mutation, {"basket": cases.Basket()})
    run.one("bill").state.input["basket"]["$type"] = "shop.models:Trolley"
    refusal = replay(cases.mutation, run, "bill").refusal
    assert "basket" in refusal
    assert "shop.models:Trolley" in refusal


def test_a_state_may_lose_a_key_and_gain_one_with_a_default_but_a_required_one_needs_an_edit():
    class Gained(BaseModel):
        x: int
        rate: int = 3

    class Required(Gained):
        rate: int

    def build(schema):
        return chain({"b": lambda state: {"x": state.x * state.rate}}, schema).compile(name="linear")

    run = recorded(cases.linear)
    assert replay(build(Gained), run, "b").state == {"x": 6}
    assert "rate: Field required" in replay(build(Required), run, "b").refusal
    assert replay(build(Required), run, "b", input={"rate": 5}).state == {"x": 10, "rate": 5}


class Client:
    def __init__(self, price):
        self.lock, self.price = threading.Lock(), price


@dataclass(frozen=True)
class Session:
    user: str
    client: Client


class Shop(TypedDict, total=False):
    client: Client
    password: str
    seen: list


def look(state, config, runtime):
    clients = runtime.context.client, config["configurable"]["client"], state["client"]
    return {"seen": [runtime.context.user, *(client.price for client in clients)]}


def test_live_objects_are_listed_as_lost_and_replay_context_supplies_them():
    graph, old = chain({"look": look}, Shop, context_schema=Session).compile(), Client(1)
    given = {"client": old, "password": "hunter2hunter2"}
    run = recorded(graph, given, {"configurable": {"client": old}}, context=Session("ann", old))
    without = replay(graph, run, "look")
    assert without.comparison.verdict == "inconclusive"
    assert "replay_context" in without.outcome.error
    lost = " ".join(caveat.detail for caveat in without.caveats("lossy"))
    assert all(part in lost for part in ("context lacks client", "configurable.client", "password (masked)"))

    async def supply(config, context):
        return {"client": Client(len(context.user))}

    settings.update(replay_context=supply)
    try:
        again = replay(graph, run, "look")
    finally:
        settings.update(replay_context=lambda config, context: None)
    assert again.state["seen"] == ["ann", 3, 3, 3]
    assert [caveat.detail for caveat in again.caveats("lossy")] == [
        "The recorded state lacks password (masked)."
    ]


def test_every_kind_of_channel_is_restored():
    kinds = {
        "topic": Annotated[list, channels.Topic(int, accumulate=True)],
        "untracked": Annotated[int, channels.UntrackedValue],
        "late": Annotated[int, channels.LastValueAfterFinish],
        "sum": Annotated[int, operator.add],
        "seen": dict,
    }
    written = {"topic": 1, "untracked": 2, "late": 3, "sum": 4}
    if hasattr(channels, "DeltaChannel"):
        from langgraph.channels.transcript import TranscriptChannel

        kinds["delta"] = Annotated[list, channels.DeltaChannel(lambda old, new: [*old, *new])]
        kinds["talk"] = Annotated[list, TranscriptChannel]
        written |= {"delta": 5, "talk": [AIMessage("six")]}
    nodes = {"a": lambda state: written, "b": lambda state: {**written, "seen": cases.view(dict(state))}}
    graph = chain(nodes, TypedDict("Kinds", kinds)).compile(checkpointer=InMemorySaver())
    run = recorded(graph, {"sum": 1}, thread())
    assert run.result["seen"]["topic"] == [1]
    assert cases.view(replay(graph, run, "b").state) == cases.view(run.result)


if hasattr(types, "TracePolicy"):

    def hidden(node, **sides):
        return node, {"trace_policy": types.TracePolicy(**sides)}

    @pytest.mark.parametrize("target", ["a", "c"])
    def test_a_state_that_a_trace_policy_withheld_is_rebuilt_from_the_steps_before(target):
        nodes = {name: hidden(step(name, inc), process_inputs=types.omit_payload) for name in "acd"}
        graph = chain({"a": nodes["a"], "b": step("b", double), "c": nodes["c"], "d": nodes["d"]}).compile()
        run = recorded(graph)
        assert replay(graph, run, target).state == run.result
        assert list("abcd"["abcd".index(target) :]) == RAN
        assert f"{target}:10" in replay(graph, run, target, input={"x": 10}).state["log"]

    def test_a_withheld_state_that_cannot_be_rebuilt_is_refused():
        a = hidden(step("a", inc), process_outputs=types.omit_payload)
        graph = chain({"a": a, "b": hidden(step("b"), process_inputs=types.omit_payload)}).compile()
        assert "TracePolicy withheld the input of b" in replay(graph, recorded(graph), "b").refusal
        assert RAN == []

    def test_an_error_handler_replays_with_the_recorded_failure():
        from langgraph.errors import NodeError

        def fail(state):
            RAN.append("fail")
            raise KeyError("gone")

        def mend(state, error: NodeError):
            return Command(update={"log": [repr(error.error)]}, goto="c")

        builder = wire({"a": (fail, {"error_handler": mend}), "c": step("c")}, [(START, "a")])
        run = recorded(graph := builder.compile())
        assert (
            replay(graph, run, run.steps[2].id).state
            == run.result
            == {"x": 1, "log": ["KeyError('gone')", "c:1"]}
        )
        assert RAN == ["c"]
