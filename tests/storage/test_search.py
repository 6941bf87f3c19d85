import json
import random
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from flightreel_collector.errors import Conflict, Invalid
from flightreel_collector.runs import annotations, matching, runs, search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage import index, tables
from tests.storage.spans import Trace, expire, found, send, store_run

TEXTS = {
    "order": "Please refund order A-1042,\nit never arrived.",
    "other": "Order 1042 is a refundable one; arrived: never",
    "chinese": "请把外卖送到办公室，不要送到家里iPhone15",
    "scattered": "办公楼和公室",
    "arabic": "أريد إلغاء الطلب الآن",
    "accents": "Die Straße zum Cafe\u0301 🍕",
    "hindi": "मेरा ऑर्डर कहाँ है",
    "vowels": "कुतुब। مُحَمَّد שָׁלוֹם İstanbul",
    "long": "x" * 70 + "a",
}
ANSWERS = {
    "refund": ["order"],
    "REFUND*": ["order", "other"],
    "efund": [],
    "arrived order": ["order", "other"],
    '"never arrived"': ["order"],
    "“never arrived”": ["order"],
    "A-1042": ["order"],
    '"1042 it"': ["order"],
    '"refund ord*"': ["order"],
    "order missing": [],
    "室": ["chinese", "scattered"],
    "办公": ["chinese", "scattered"],
    "办公室": ["chinese"],
    "到办公室，不要": ["chinese"],
    "家里iphone15": ["chinese"],
    "ｉＰｈｏｎｅ１５": ["chinese"],
    "إلغاء": ["arabic"],
    "strasse café": ["accents"],
    "🍕": ["accents"],
    "ऑर्डर": ["hindi"],
    "कुतुब": ["vowels"],
    "किताब": [],
    "محمد שלום istanbul": ["vowels"],
    "x" * 70 + "a": ["long"],
    "x" * 70 + "b": [],
    "order OR NOT(x) & 'y':* \\": [],
}


@pytest.mark.parametrize(("few", "sample"), [(2000, 200), (0, 200), (0, 8)], ids=["rare", "sparse", "common"])
def test_search_finds_words_phrases_prefixes_and_unspaced_text(collector, monkeypatch, few, sample):
    monkeypatch.setattr(index, "_FEW", few)
    monkeypatch.setattr(index, "_SAMPLE", sample)
    monkeypatch.setattr(index, "_BLOCK", 2)
    names = {store_run(collector, {"text": text}): name for name, text in TEXTS.items()}
    answers = {query: sorted(names[each] for each in found(collector, q=query)) for query in ANSWERS}
    assert answers == ANSWERS
    with collector.db.read() as connection:
        every = matching.conditions(collector, connection, RunFilters(q='order "never arrived"'))
        assert [names[each] for each in connection.scalars(select(tables.runs.c.id).where(*every))] == [
            "order"
        ]


def test_search_decodes_json_within_json(collector):
    trace = Trace()
    twice = json.dumps({"content": json.dumps({"address": "北京市\n朝阳区", "id": 77123})})
    send(collector, trace.span("tool", attributes={"input.value": twice}))
    assert found(collector, q="朝阳区 77123 address") == [trace.id]


def test_a_plain_span_is_found_by_a_number(collector):
    trace = Trace()
    send(collector, trace.span("ship", attributes={"order.number": 99887766}))
    assert found(collector, q="99887766") == [trace.id]


def test_search_finds_names_errors_and_ids(collector):
    store_run(collector, "unrelated")
    trace = Trace()
    root = trace.step("support", thread="thread-77", user="kim@example.com")
    node = trace.step("check_stock", root, error=TimeoutError("warehouse is silent"))
    send(collector, node)
    send(collector, root)
    ids = (trace.id, trace.id[:8].upper(), node.span_id.hex(), "thread-77", "kim@example.com")
    for query in ("stock", "TimeoutError", "warehouse support", *ids):
        assert found(collector, q=query) == [trace.id], query
    assert search.steps_matching(collector, trace.id, '"is silent"') == [node.span_id.hex()]


def test_a_step_is_found_by_the_large_value_that_it_refers_to(collector):
    trace = Trace()
    root = trace.step("support")
    node = trace.step("read", root, input={"$type": "ref", "$value": "ef" * 16})
    send(collector, root, node, trace.large_value("ef" * 16, "clause seven"))
    assert search.steps_matching(collector, trace.id, "clause read") == [node.span_id.hex()]


def test_a_text_with_more_words_than_one_index_row_holds_is_found(collector):
    run_id = store_run(collector, " ".join(f"w{number}" for number in range(150_000)))
    assert found(collector, q="w0 w75000 w149999") == [run_id]


def test_search_agrees_with_a_plain_scan_through_arrivals_and_deletions(collector, second):
    chance, alphabet = random.Random(1), "的一是在不了"
    traces, texts = [Trace() for _ in range(8)], {}
    for _ in range(120):
        trace = chance.choice(traces)
        if trace.id in texts and chance.random() < 0.15:
            expire(chance.choice([collector, second]), trace.id)
            del texts[trace.id]
        else:
            history = texts.setdefault(trace.id, [])
            history.append("".join(chance.choices(alphabet, k=5)))
            send(chance.choice([collector, second]), trace.step("n", trace.span("gone"), input=history))
        query = "".join(chance.choices(alphabet, k=chance.randint(1, 4)))
        expected = {run_id for run_id, held in texts.items() if any(query in text for text in held)}
        assert set(found(collector, q=query)) == expected, query


def test_a_search_that_cannot_be_answered_says_why(collector):
    for query, cause in [("?!", "punctuation"), ("a*", "3 characters"), ("a " * 17, "at most 16")]:
        with pytest.raises(Invalid, match=cause):
            found(collector, q=query)


def test_each_filter_selects_its_run(collector):
    other = store_run(collector, "mentions refund, plan, small, vip and A-1042", name="billing", end=10)
    trace = Trace()
    root = trace.step("support", end=2000, thread="t1", user="u1", tags=["vip", "beta"])
    node = trace.step("plan", root)
    tool = trace.step("refund", node, kind="tool", input={"order": {"id": "A-1042"}}, error=KeyError())
    resource = {"service.name": "desk", "deployment.environment.name": "prod", "service.version": "abc"}
    send(collector, root, node, tool, trace.model_call(node, 0, 1, 99), resource=resource)
    annotations.set_pinned(collector, trace.id, True)
    annotations.mark_wrong(collector, trace.id, True)
    started = datetime.fromtimestamp(trace.start_ns / 1e9, UTC)
    mine = {"name": "support", "node": "plan", "tool": "refund", "argument": "A-1042", "model": "small"}
    mine |= {"service": "desk", "environment": "prod", "code_version": "abc", "thread": "t1", "user": "u1"}
    mine |= {"tag": "vip", "since": started, "min_duration_ms": 2000, "min_tokens": 100}
    mine |= {"status": "recovered", "pinned": True, "wrong": True, "error_type": "KeyError"}
    for name, value in mine.items():
        assert found(collector, **{name: value}) == [trace.id], name
    assert found(collector, **mine) == [trace.id]
    for name, value in {"until": started, "max_duration_ms": 10, "max_tokens": 99, "pinned": False}.items():
        assert found(collector, **{name: value}) == [other], name
    assert found(collector, status="ok", name="") == [trace.id, other]
    assert runs.facets(collector).services == ["desk", "shop"]


def test_an_argument_must_belong_to_the_named_tool_and_key(collector):
    trace = Trace()
    root = trace.step("support")
    amount = {"$type": "decimal", "$value": "12.50"}
    send(
        collector,
        trace.step("lookup", root, kind="tool", input={"order": "A-1042", "limit": 12.0}),
        trace.step("refund", root, kind="tool", input={"orders": ["B-7"], "amount": amount, "url": "a?b=c"}),
        trace.span(
            "ship", root, attributes={"openinference.span.kind": "TOOL", "input.value": "{'to': 'Oslo'}"}
        ),
    )
    hits = [("lookup", "a-1042"), ("refund", "orders=B-7"), (None, "amount=12.50"), (None, "a?b=c")]
    for tool, argument in [*hits, ("ship", "to=Oslo"), ("lookup", "limit=12")]:
        assert found(collector, tool=tool, argument=argument) == [trace.id], argument
    for tool, argument in [("refund", "A-1042"), (None, "amount=B-7"), (None, "1042"), (None, "from=Oslo")]:
        assert found(collector, tool=tool, argument=argument) == [], argument


def test_replays_are_listed_only_when_asked_for(collector):
    original = store_run(collector)
    replay = store_run(collector, replay_id="r1", replay_of=original)
    mock = store_run(collector, replay_id="r2")
    assert found(collector) == [original]
    assert found(collector, replays="only") == [mock, replay]
    assert found(collector, replays="include") == [mock, replay, original]
    assert found(collector, replay_of=original) == [replay]


def test_pages_lead_both_ways_past_equal_start_times_and_new_runs(collector):
    traces = [Trace() for _ in range(7)]
    for trace in traces:
        trace.start_ns = traces[0].start_ns
    send(collector, *(trace.step("support") for trace in traces))
    pages = [runs.list_runs(collector, limit=3)]
    newcomer = store_run(collector)
    while pages[-1].next:
        pages.append(runs.list_runs(collector, limit=3, cursor=pages[-1].next))
    assert [run.id for page in pages for run in page.items] == sorted((t.id for t in traces), reverse=True)
    back = runs.list_runs(collector, limit=3, cursor=pages[1].previous)
    assert (back.items, back.next) == (pages[0].items, pages[0].next)
    assert [run.id for run in runs.list_runs(collector, cursor=back.previous).items] == [newcomer]


def test_a_page_that_has_checked_enough_candidates_ends_short_with_a_cursor(collector, monkeypatch):
    monkeypatch.setattr(runs, "MAX_CHECKED", 2)
    wanted = store_run(collector, "red fox")
    for _ in range(3):
        store_run(collector, "fox red")
    filters = RunFilters(q='"red fox"')
    first = runs.list_runs(collector, filters)
    assert first.items == []
    assert [run.id for run in runs.list_runs(collector, filters, cursor=first.next).items] == [wanted]
    with collector.db.read() as connection:
        counted = select(tables.runs.c.id).where(*matching.conditions(collector, connection, filters))
        assert connection.scalars(counted).all() == [wanted]


def test_a_run_is_found_by_a_unique_prefix_only(collector):
    first, second = Trace(), Trace()
    first.id, second.id = "abc1" + "0" * 28, "abc2" + "0" * 28
    send(collector, first.step("a"), second.step("b"))
    assert runs.get_run(collector, "ABC2").name == "b"
    with pytest.raises(Conflict, match="Several runs start with abc"):
        runs.get_run(collector, "abc")


def test_a_recording_includes_the_runs_that_resume_it(collector):
    ours = {"thread": "t", "graph_module": "app"}
    paused = store_run(collector, status="paused", **ours)
    store_run(collector, replay_id="r", replay_of=paused, **ours)
    resumed = store_run(collector, status="paused", resumes=True, **ours)
    store_run(collector, **ours)
    assert [later.run.id for later in runs.recording(collector, paused).continuations] == [resumed]
    assert runs.resumes(collector, runs.get_run(collector, resumed)).id == paused


def test_another_producers_resume_is_linked_whatever_its_root_is_called(collector):
    asking, approving, thread = Trace(), Trace(), {"session.id": "t"}
    root = asking.span("POST /chat", attributes=thread)
    send(collector, root, asking.span("ask", root, error=type("GraphInterrupt", (Exception,), {})()))
    send(collector, approving.span("POST /approve", attributes=thread))
    assert runs.resumed_by(collector, runs.get_run(collector, asking.id)).id == approving.id
    assert runs.resumes(collector, runs.get_run(collector, approving.id)).id == asking.id
