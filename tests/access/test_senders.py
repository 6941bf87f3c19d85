"""What a key can and cannot do to runs by sending spans."""

import pytest

from flightreel.schema.replays import ReplayRequest
from flightreel_collector.access import identity
from flightreel_collector.debugger import replays
from flightreel_collector.graphs import graphs
from flightreel_collector.ingestion import senders
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.runs import runs
from tests.access.team import new_key
from tests.storage.spans import Trace, found, request_of, start_record


@pytest.fixture
def sender(collector):
    """Makes a key, and gives a function that sends with it and says how many spans were refused."""

    def make(role="ingest"):
        def send(*spans):
            return ingest(collector, request_of(*spans), send.who).rejected

        send.who = identity.look_up(collector, identity.key_in(f"Bearer {new_key(collector, role).key}"))
        return send

    return make


def everything(collector, trace):
    return runs.get_run(collector, trace.id), runs.export_spans(collector, trace.id)


def test_a_run_that_has_ended_cannot_be_changed_or_added_to_by_another_key(collector, sender):
    production, other, trace = sender(), sender(), Trace()
    root = trace.step("support", input="true")
    production(trace.step("plan", root), root)
    before = everything(collector, trace)
    changed = trace.step("support", input="false", error=ValueError())
    changed.span_id = root.span_id
    assert production(changed) == other(changed) == other(trace.heartbeat(500, "unfinished")) == 0
    assert other(trace.step("refund", root), trace.large_value("a" * 64, "false")) == 2
    assert everything(collector, trace) == before


def test_its_own_key_may_add_late_steps_for_a_while_but_never_a_second_root(collector, sender, monkeypatch):
    production, trace = sender(), Trace()
    root = trace.step("support", start=10)
    production(root)
    assert production(trace.step("background", root), trace.step("impostor", error=ValueError())) == 1
    before = everything(collector, trace)
    assert (before[0].name, before[0].status, before[0].step_count) == ("support", "ok", 2)
    monkeypatch.setattr(senders, "LATE_SECONDS", 0)
    assert (production(trace.step("too late", root)), production(root)) == (1, 0)
    assert everything(collector, trace) == before


def test_a_new_key_finishes_the_run_that_the_old_one_left_open(collector, sender):
    old, new, trace = sender(), sender(), Trace()
    root = trace.step("support")
    assert (
        old(start_record(root)) == new(trace.step("plan", root), root) == new(trace.step("late", root)) == 0
    )
    assert runs.get_run(collector, trace.id).step_count == 3


def test_services_with_their_own_keys_share_a_trace_but_cannot_rename_it(collector, sender):
    front, back, trace = sender(), sender(), Trace()
    root = trace.span("checkout", start=10)
    assert (
        front(root) == back(trace.span("charge", root), trace.span("earlier root", error=ValueError())) == 0
    )
    run = runs.get_run(collector, trace.id)
    assert (run.name, run.status, run.step_count) == ("checkout", "ok", 3)


@pytest.mark.parametrize("role", ["ingest", "runner"])
def test_spans_cannot_be_passed_off_as_a_replays(collector, sender, role):
    send = sender(role)
    for mark in ({"replay_of": Trace().id}, {"replay_id": "a" * 32}, {"origin": "recorded"}):
        assert send(Trace().step("support", graph_module="made.up", **mark)) == 1
    assert found(collector) == graphs.list_graphs(collector) == []


def test_only_the_key_that_took_a_replay_writes_its_run(collector, sender):
    developer, original, replay = sender("developer"), Trace(), Trace()
    developer(original.step("support", graph_module="shop"))
    job = replays.create_claimed(collector, developer.who, ReplayRequest(graph_id="support"))
    replay.id = job.run_id
    for role in ("ingest", "runner", "developer"):
        assert sender(role)(replay.step("first")) == 1
    root = replay.step("support", replay_id=job.id, replay_of=original.id)
    assert (developer(root), sender()(replay.step("extra", root))) == (0, 1)
    assert [step.name for step in runs.all_steps(collector, replay.id)] == ["support"]
