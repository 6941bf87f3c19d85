from concurrent.futures import ThreadPoolExecutor

import pytest

from flightreel.schema.batches import BatchRequest
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel.schema.runner_api import Poll, Report
from flightreel.schema.runs import GraphInfo, Node, Shape
from flightreel_collector.debugger import batches, queue, replays, runners
from flightreel_collector.debugger.forgetting import forget_runs
from flightreel_collector.debugger.upkeep import sweep
from flightreel_collector.errors import Conflict, Forbidden
from flightreel_collector.graphs import graphs
from flightreel_collector.roles import LOCAL_USER, Permission, Principal
from flightreel_collector.storage import debugger_tables

ANN, BOB = (Principal(name, frozenset(Permission), owner=name) for name in ("ann", "bob"))
DONE = Report(outcome=Outcome(status="ok", output={"total": 2**70}))


def test_runners_on_two_collectors_take_each_replay_once(control, second):
    takers = [(collector, collector.connect()) for collector in (control, second) * 3]
    asked = [control.ask().id for _ in range(12)]

    def take_all(collector, runner_id):
        return [job.id for job in iter(lambda: queue.claim(collector, LOCAL_USER, runner_id), None)]

    with ThreadPoolExecutor(len(takers)) as pool:
        taken = [replay_id for ids in pool.map(take_all, *zip(*takers, strict=True)) for replay_id in ids]
    assert sorted(taken) == sorted(asked)


def test_the_first_report_of_an_ending_stands(control):
    job = control.running()
    queue.finish(control, LOCAL_USER, job.id, DONE)
    queue.finish(control, LOCAL_USER, job.id, Report(outcome=Outcome(status="failed")))
    replay = replays.get_replay(control, job.run_id)
    assert (replay.status, replay.output) == ("ok", {"total": 2**70})


def test_a_silent_runners_replay_ends_unfinished_and_is_not_retried(control):
    job = control.running()
    control.silence(debugger_tables.replays)
    sweep(control)
    assert control.status(job) == "unfinished"
    runner_id = control.connect()
    assert queue.claim(control, LOCAL_USER, runner_id) is None
    assert queue.work_for(control, runner_id, Poll(running=[job.id])).abandoned == [job.id]


def test_a_queued_replay_waits_for_a_busy_runner_but_not_for_one_that_left(control):
    runner_id = control.connect()
    replay = control.ask()
    control.silence(debugger_tables.replays)
    sweep(control)
    assert control.status(replay) == "queued"
    runners.disconnect(control, LOCAL_USER, runner_id)
    sweep(control)
    refused = replays.get_replay(control, replay.id)
    assert refused.status == "refused"
    assert refused.error.endswith("start one: flightreel runner")


def test_cancelling_ends_a_queued_replay_and_asks_a_running_one_to_stop(control):
    job, queued = control.running(), control.ask()
    assert replays.cancel_replay(control, ANN, queued.id).status == "cancelled"
    assert replays.cancel_replay(control, ANN, job.id).status == "running"
    assert queue.reason_to_stop(control, job.id) == "Cancelled by ann."
    assert queue.claim(control, LOCAL_USER, control.connect()) is None


def test_the_command_for_a_missing_runner_never_carries_a_recorded_name_as_code(control):
    control.recorded(module="x; rm -rf ~")
    with pytest.raises(Conflict, match=r"No runner has the graph 'shop'.*flightreel runner$"):
        control.ask()


def test_a_personal_runner_takes_only_its_owners_replays_unless_shared(control):
    own = control.connect(ANN)
    with pytest.raises(Conflict, match="someone else's"):
        control.ask(BOB)
    shared = control.connect(ANN, shared=True)
    replay = control.ask(BOB)
    assert queue.claim(control, ANN, own) is None
    assert queue.claim(control, ANN, shared).id == replay.id


def test_a_private_runner_takes_only_what_asks_for_it(control):
    private = control.connect(private=True)
    assert graphs.find_graph(control, "shop").runners == 0
    public = control.connect()
    anyones, pinned = control.ask(), control.ask(runner_id=private)
    assert queue.claim(control, LOCAL_USER, private).id == pinned.id
    assert queue.claim(control, LOCAL_USER, private) is None
    assert queue.claim(control, LOCAL_USER, public).id == anyones.id


def test_another_key_cannot_act_for_a_runner_or_its_replay(control):
    job, runner_id = control.running(), control.connect()
    for attempt in (
        lambda: queue.claim(control, BOB, runner_id),
        lambda: queue.original(control, BOB, job.id),
        lambda: queue.finish(control, BOB, job.id, DONE),
    ):
        with pytest.raises(Forbidden):
            attempt()


def test_a_runner_that_names_no_service_serves_the_recorded_graph(control):
    graph_id = control.recorded(version="abc")
    control.connect()
    control.connect(service="other")
    assert {(graph.service, graph.runners) for graph in graphs.list_graphs(control)} == {
        ("web", 1),
        ("other", 2),
    }
    detail = graphs.get_graph(control, graph_id)
    assert [node.name for node in detail.shape.nodes] == ["pay"]
    assert [version.code_version for version in detail.versions] == ["abc"]


def test_an_ambiguous_graph_is_refused(control):
    graph_id = control.recorded(module="graph")
    chosen = control.connect(module="billing.graph")
    control.connect(module="support.graph")
    with pytest.raises(Conflict, match="'shop' is ambiguous"):
        control.ask()
    with pytest.raises(Conflict, match=r"any of billing\.graph, support\.graph"):
        control.ask(graph=graph_id)
    assert control.ask(graph=graph_id, runner_id=chosen).status == "queued"


def test_a_runner_with_a_factory_gets_only_graphs_that_no_other_has(control):
    graph_id = control.recorded()
    factory = control.connect(graphs=[], builds_more=True)
    first = control.ask(graph=graph_id)
    assert queue.claim(control, LOCAL_USER, factory).id == first.id
    control.connect()
    control.ask(graph=graph_id)
    assert queue.claim(control, LOCAL_USER, factory) is None


def test_replays_page_newest_first_without_gaps(control):
    control.connect()
    asked = [control.ask().id for _ in range(5)]
    first = replays.list_replays(control, limit=3)
    rest = replays.list_replays(control, limit=3, cursor=first.next)
    assert [replay.id for replay in first.items + rest.items] == asked[::-1]
    assert rest.next is None


@pytest.mark.parametrize(("codes", "runners_found"), [("abc", 1), ("abX", 1), ("aXY", 0)])
def test_a_graph_that_moved_to_another_module_is_known_by_its_nodes(control, codes, runners_found):
    def shape(codes):
        return Shape(nodes=[Node(name=f"n{at}", code=code) for at, code in enumerate(codes)])

    with control.db.write() as connection:
        graphs.remember(control, connection, "web", "shop", "old.place", shape("abc").model_dump_json())
    control.connect(graphs=[GraphInfo(name="shop", module="new.home", shape=shape(codes))])

    assert graphs.find_graph(control, graphs.graph_id("web", "shop", "old.place")).runners == runners_found


def test_a_batch_goes_on_when_the_replay_in_its_last_place_is_deleted(control):
    runner_id = control.connect()
    request = BatchRequest(repeat=ReplayRequest(graph_id="shop", node="pay"), times=3, parallel=1)
    batch = batches.create_batch(control, LOCAL_USER, request)
    first = queue.claim(control, LOCAL_USER, runner_id)
    sweep(control)
    assert queue.claim(control, LOCAL_USER, runner_id) is None

    with control.db.write() as connection:
        forget_runs(connection, [first.run_id])
    sweep(control)
    sweep(control)

    second = queue.claim(control, LOCAL_USER, runner_id)
    assert second.id == batch.items[1].replay_id
    assert queue.claim(control, LOCAL_USER, runner_id) is None
    assert not batches.has_progressed(control, batch.id, 0)
    queue.finish(control, LOCAL_USER, second.id, DONE)
    assert [batches.has_progressed(control, batch.id, done) for done in (0, 1)] == [True, False]
