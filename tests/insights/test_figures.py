"""Activity, failures, nodes and threads, on both databases."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price

from flightreel.core import spanformat
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, NotFound
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.insights import activity, failures, nodes, threads
from flightreel_collector.insights.costs import Call, Pricing
from flightreel_collector.runs import annotations, runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.settings import Settings
from flightreel_collector.storage import tables
from tests.otlp.spans import NOON, request, span
from tests.storage.spans import Trace, send, start_record

START = datetime(2026, 1, 1, 12, tzinfo=UTC)
HOUR = 3600 * 10**9


@pytest.fixture
def collector(migrated_url):
    with Collector(Settings(db=migrated_url)) as opened:
        yield opened


def record(
    collector, hour=0, *, ms=100, error=None, recovers=False, version="v1", model="gpt-4o-mini", root=None
):
    """support > plan > a model, then support > act > a tool, which may fail."""
    attributes = {spanformat.KIND: "graph", spanformat.GRAPH_MODULE: "app"} | (root or {})
    graph = span("support", attributes, at=NOON + int(hour * HOUR), ms=ms, error=None if recovers else error)
    plan = span("plan", {spanformat.KIND: "node"}, parent=graph, ms=ms // 2)
    usage = {spanformat.MODEL: model, spanformat.PROMPT_TOKENS: 1000, spanformat.COMPLETION_TOKENS: 100}
    call = span(model, {spanformat.KIND: "model"} | usage, parent=plan, ms=1)
    act = span("act", {spanformat.KIND: "node"}, parent=graph, at=plan.end_time_unix_nano, ms=2, error=error)
    tool = span("refund", {spanformat.KIND: "tool"}, parent=act, ms=1, error=error)
    ingest(collector, request([graph, plan, call, act, tool], {spanformat.CODE_VERSION: version}))
    return graph.trace_id.hex(), tool.span_id.hex()


def test_an_empty_store_has_empty_figures(collector):
    assert activity.activity(collector, RunFilters()).total.p50_ms is None
    assert failures.list_failures(collector, RunFilters()).items == []
    assert nodes.node_stats(collector, RunFilters()).nodes == []
    assert threads.list_threads(collector).items == []


def test_activity_counts_each_bucket_and_leaves_replays_out(collector):
    for ms in range(10, 210, 10):
        record(collector, 0.5, ms=ms)
    record(collector, 2, error=("KeyError", "a"))
    record(collector, 2.5, error=("KeyError", "a"), recovers=True)
    record(collector, 3)
    record(collector, 1, root={spanformat.REPLAY_ID: "r1"})

    window = {"since": START, "until": START + timedelta(hours=3)}
    found = activity.activity(collector, RunFilters(**window), 3)
    assert [(one.start.time().isoformat(), one.runs, one.failed, one.recovered) for one in found.buckets] == [
        ("12:00:00", 20, 0, 0),
        ("13:00:00", 0, 0, 0),
        ("14:00:00", 2, 1, 1),
    ]
    assert [(one.p50_ms, one.p95_ms) for one in found.buckets[:2]] == [(100, 190), (None, None)]
    assert activity.activity(collector, RunFilters(**window, replays="include")).total.runs == 23
    assert activity.activity(collector, RunFilters()).total.runs == 23
    assert activity.activity(collector, RunFilters(status="failed", tool="refund")).total.runs == 1


@pytest.mark.parametrize(
    "bounds", [{"since": datetime.max}, {"until": datetime.min}, {"since": START, "until": datetime.min}]
)
def test_an_absurd_time_range_has_no_runs(collector, bounds):
    record(collector, error=("KeyError", "a"))
    assert activity.activity(collector, RunFilters(**bounds), 1).total.runs == 0
    assert failures.list_failures(collector, RunFilters(**bounds)).groups == 0


def test_failures_are_grouped_with_the_version_that_introduced_them(collector):
    record(collector, -30, version="v1")
    record(collector, -20, version="v2", error=("KeyError", "first"))
    record(collector, 0, version="v3", error=("KeyError", "second"), recovers=True)
    latest = record(collector, 1, version="v4", error=("KeyError", "third"))
    record(collector, 1, version="v4", error=("Timeout", "slow"))
    record(collector, 1.5, error=("KeyError", "replayed"), root={spanformat.REPLAY_ID: "r1"})
    wrong, _ = record(collector, 0.5)
    annotations.mark_wrong(collector, wrong, True)

    window = RunFilters(since=START, until=START + timedelta(hours=2))
    keys, timeouts, marked = failures.list_failures(collector, window, buckets=2).items
    assert (keys.graph, keys.node, keys.error_type, keys.message) == ("support", "act", "KeyError", "third")
    assert (keys.count, keys.recovered, keys.trend) == (2, 1, [1, 1])
    assert (keys.first_code_version, keys.last_code_version) == ("v2", "v4")
    assert (keys.first_seen, keys.last_seen) == (START - timedelta(hours=20), START + timedelta(hours=1))
    assert (len(keys.examples), keys.examples[0].run_id, keys.examples[0].step_id) == (2, *latest)
    assert (timeouts.error_type, timeouts.count) == ("Timeout", 1)
    assert (marked.trouble, [one.run_id for one in marked.examples]) == ("marked_wrong", [wrong])


def test_runs_whose_process_died_are_grouped_by_the_node_that_they_were_in(collector):
    def begin():
        trace = Trace()
        graph = trace.step("support")
        node = trace.step("act", graph, 10, 90)
        steps = graph, node, trace.step("refund", node, 20, 80, kind="tool")
        send(collector, *map(start_record, steps))
        return trace, steps

    silent, _ = begin()
    with collector.db.write() as connection:
        connection.execute(tables.runs.update().values(seen_ns=0))
    killed, (*_, tool) = begin()
    send(collector, killed.heartbeat(50, "unfinished"))
    alive, _ = begin()
    ended, steps = begin()
    send(collector, *steps)

    (died,) = failures.list_failures(collector, RunFilters()).items
    assert (died.trouble, died.node, died.count) == ("died", "act", 2)
    assert (died.examples[0].run_id, died.examples[0].step_id) == (killed.id, tool.span_id.hex())
    assert activity.activity(collector, RunFilters()).total.failed == 2
    listed = runs.list_runs(collector, RunFilters(failed_node="act")).items
    assert [run.id for run in listed] == [killed.id, silent.id]
    assert [runs.get_run(collector, each.id).cause_step_id for each in (alive, ended)] == [None, None]


def test_nodes_have_their_calls_errors_latency_tokens_and_cost(collector):
    for ms in (20, 40, 60):
        record(collector, ms=ms)
    record(collector, ms=80, error=("KeyError", "a"), model="our-own-model")
    record(collector, root={spanformat.REPLAY_ID: "r1"})

    found = nodes.node_stats(collector, RunFilters(name="support"))
    plan, act = found.nodes
    assert (found.runs, found.runs_read) == (4, 4)
    assert (plan.name, plan.calls, plan.errors, plan.p50_ms, plan.p95_ms) == ("plan", 4, 0, 20, 40)
    assert (plan.prompt_tokens, plan.completion_tokens, plan.unpriced_models) == (
        4000,
        400,
        ["our-own-model"],
    )
    assert plan.cost == pytest.approx(3 * Pricing().cost(Call("gpt-4o-mini", 1000, 100, 0, NOON)))
    assert (act.name, act.error_rate, act.cost) == ("act", 0.25, None)
    assert nodes.node_stats(collector, RunFilters(model="our-own-model")).nodes[0].cost is None


def test_a_sample_is_labelled_and_keeps_rare_failures(collector, monkeypatch):
    monkeypatch.setattr(nodes, "MAX_STEPS", 32)
    for _ in range(19):
        record(collector)
    record(collector, error=("KeyError", "a"))
    found = nodes.node_stats(collector, RunFilters())
    assert (found.runs, found.runs_read) == (20, 6)
    assert [(node.calls, node.errors, node.prompt_tokens) for node in found.nodes] == [
        (20, 0, 20_000),
        (20, 1, 0),
    ]


def test_nodes_that_are_each_others_parents_are_still_counted(collector):
    first = span("a", {spanformat.KIND: "node"})
    second = span("b", {spanformat.KIND: "node"}, parent=first)
    first.parent_span_id = second.span_id
    ingest(collector, request([first, second]))
    assert sorted(node.name for node in nodes.node_stats(collector, RunFilters()).nodes) == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "known_as", "prompt"),
    [
        ("gpt-4o-mini-2024-07-18", "gpt-4o-mini", 1234),
        ("openai/gpt-4o", "gpt-4o", 1234),
        ("claude-sonnet-4-5", "claude-sonnet-4-5", 200_000),
        ("claude-sonnet-4-5", "claude-sonnet-4-5", 200_001),
    ],
)
def test_a_cost_is_the_price_librarys_own(model, known_as, prompt):
    usage = Usage(input_tokens=prompt, cache_read_tokens=1000, output_tokens=77)
    listed = calc_price(usage, known_as, genai_request_timestamp=START).total_price
    assert Pricing().cost(Call(model, prompt, 77, 1000, NOON)) == pytest.approx(float(listed))


@pytest.mark.parametrize("model", [None, "our-own-model", "a/b:c.d", "\ufffd("])
def test_an_unknown_model_has_no_cost(model):
    assert Pricing().cost(Call(model, 1000, 100, 0, NOON)) is None


def said(thread, question, answer):
    history = [["user", "Earlier."], ["ai", "Before."], ["user", question], ["ai", answer]]
    return {
        spanformat.THREAD: thread,
        spanformat.INPUT: json.dumps({"messages": [["user", question]]}),
        spanformat.OUTPUT: json.dumps({"messages": history}),
    }


@pytest.mark.parametrize("few", [1, 1000], ids=["common words", "rare words"])
def test_threads_are_listed_by_their_latest_run_and_can_be_searched(collector, monkeypatch, few):
    monkeypatch.setattr(threads, "_FEW_MATCHES", few)
    record(collector, 0, root=said("kim/1", "Where is it?", "Here."), error=("KeyError", "a"))
    record(collector, 1, root=said("lee", "宫保鸡丁", "好"))
    record(collector, 2, root=said("kim/1", "Thanks.", "Welcome."))
    record(collector, 3, root=said("lee", "Replayed.", "Yes.") | {spanformat.REPLAY_ID: "r1"})
    record(collector, 4)

    first = threads.list_threads(collector, limit=1)
    second = threads.list_threads(collector, limit=1, cursor=first.next)
    assert [(one.id, one.runs, one.failed_runs, one.prompt_tokens) for one in first.items + second.items] == [
        ("kim/1", 2, 1, 2000),
        ("lee", 1, 0, 1000),
    ]
    assert second.next is None
    found = {
        q: [one.id for one in threads.list_threads(collector, q).items]
        for q in ("im/", "鸡丁", "where", "k_m")
    }
    assert found == {"im/": ["kim/1"], "鸡丁": ["lee"], "where": ["kim/1"], "k_m": []}
    with pytest.raises(Invalid):
        threads.list_threads(collector, cursor="nonsense")


def test_pages_of_interleaved_threads_list_each_once(collector, monkeypatch):
    monkeypatch.setattr(threads, "_RUNS_PER_LOOK", 2)
    for hour, thread in enumerate("gabfacbeddaecaa"):
        record(collector, hour, root=said(thread, "Hello.", "Hi."))

    pages = [threads.list_threads(collector, limit=3)]
    while pages[-1].next:
        pages.append(threads.list_threads(collector, limit=3, cursor=pages[-1].next))
    assert ["".join(thread.id for thread in page.items) for page in pages] == ["ace", "dbf", "g"]


def test_a_conversation_shows_each_turn_and_links_a_pause_to_its_resume(collector):
    record(collector, 0, root=said("t", "Hello.", "Hi.\nHow can I help?"))
    asking = {spanformat.STATUS: "paused", spanformat.OUTPUT: '{"ask": "Sure?"}'}
    paused, _ = record(collector, 1, root=said("t", "Refund it.", "") | asking)
    resumed, _ = record(collector, 2, root=said("t", "Yes.", "Refunded.") | {spanformat.RESUMES: True})

    latest = threads.get_thread(collector, "t", limit=2)
    assert [
        (turn.asked, turn.reply, turn.question, turn.resumes_run, turn.resumed_by) for turn in latest.turns
    ] == [
        ("Refund it.", "", {"ask": "Sure?"}, None, resumed),
        ("Yes.", "Refunded.", None, paused, None),
    ]
    [earliest] = threads.get_thread(collector, "t", 2, latest.next).turns
    assert earliest.reply == "Hi.\nHow can I help?"
    with pytest.raises(NotFound):
        threads.get_thread(collector, "nobody\0")


def test_a_resumed_run_is_listed_by_its_answer(collector):
    command = {"$type": "langgraph.types:Command", "goto": [], "graph": None, "update": None}
    for answer, shown in ("approve it", "approve it"), (False, "false"):
        run_id, _ = record(collector, root={spanformat.INPUT: json.dumps(command | {"resume": answer})})
        assert runs.get_run(collector, run_id).input_preview == shown
