import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError
from sqlalchemy import func, select

from flightreel.core import scores as limits
from flightreel.schema.scores import Feedback
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import retention, transfer
from flightreel_collector.errors import Conflict, NotFound
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.insights import failures, threads
from flightreel_collector.insights.scores import score_series
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.runs import feedback, runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.settings import Settings
from flightreel_collector.storage import scores
from flightreel_collector.storage.feedback_tables import early_scores
from flightreel_collector.storage.tables import aliases
from flightreel_collector.storage.tables import scores as score_rows
from tests.feedback.world import run, score, spans_of_run
from tests.storage.spans import Trace, found, put, send, start_record


def values_of(collector, reference):
    return [(each.name, each.value) for each in runs.get_run(collector, reference).scores]


def rows_in(collector, *tables):
    with collector.db.read() as connection:
        return [connection.scalar(select(func.count()).select_from(table)) for table in tables]


def test_an_external_id_finds_its_run_wherever_an_id_does(collector):
    given = uuid.uuid4()
    wanted, other = run(collector, external_ids=["ticket/1042 退款", str(given)]), run(collector)
    prefixed = run(collector, external_ids=[other[:6]])
    run(collector, external_ids=["ticket/1042 退款"], replay_id="r", replay_of=wanted)

    for reference in ("ticket/1042 退款", str(given), str(given).upper(), given.hex):
        assert runs.get_run(collector, reference).id == wanted
        assert found(collector, external_id=reference) == found(collector, q=reference) == [wanted]
    assert len(runs.all_steps(collector, "ticket/1042 退款")) == 2
    assert runs.get_run(collector, other[:6]).id == prefixed
    with pytest.raises(NotFound, match="none has this external id"):
        runs.get_run(collector, "ticket/1043")


def test_of_runs_that_share_an_external_id_the_latest_is_meant(collector):
    latest, earlier = (
        run(collector, external_ids=["order-7"]),
        run(collector, external_ids=["order-7"], ago=60),
    )
    score(collector, "order-7", "helpful", True)

    assert found(collector, external_id="order-7") == [latest, earlier]
    assert found(collector, score="helpful") == [latest]


def test_a_dead_run_keeps_the_external_id_that_only_its_heartbeat_had(collector):
    trace = Trace()
    beat = trace.heartbeat(5, "unfinished")
    put(beat, {"flightreel.external_ids": ["hung-1"]})
    send(collector, start_record(trace.step("support")), beat)
    exported = runs.export_spans(collector, "hung-1")
    retention.delete_run(collector, trace.id)
    transfer.expect(collector, [trace.id])
    ingest(collector, exported)

    assert runs.get_run(collector, "hung-1").id == trace.id


def test_a_score_may_come_before_its_run_under_either_id(collector, second):
    spans = spans_of_run(external_ids=["message-9"])
    run_id = spans[0].trace_id.hex()
    score(collector, run_id, "stars", 4)
    score(collector, "message-9", "helpful", False, "It went home.")

    send(second, start_record(spans_of_run()[0]), spans[1])
    send(second, spans[0])

    assert values_of(collector, run_id) == [("helpful", False), ("stars", 4)]
    assert feedback.list_scores(collector, run_id)[0].comment == "It went home."
    assert rows_in(collector, early_scores) == [0]


def test_scores_that_race_their_runs_are_all_kept(collector, second):
    names = [f"race-{number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        jobs = [
            job
            for name in names
            for job in (
                pool.submit(run, collector, external_ids=[name]),
                pool.submit(score, second, name, "ok", 1),
            )
        ]
        for job in jobs:
            job.result()
    scores.tidy(collector.db)

    assert len(found(collector, score="ok=1")) == len(names)


def test_each_author_s_latest_score_stands_in_whatever_order_they_arrive(collector):
    run_id, trace = run(collector), Trace()

    def record(at, value):
        attributes = {"run": run_id, "name": "helpful", "value": value}
        named = {f"flightreel.score.{name}": each for name, each in attributes.items()}
        return trace.span("score", None, at, at, {"flightreel.record": "score", **named})

    for each in (record(2, True), record(1, False), record(2, True)):
        assert send(collector, each).rejected == 0
    score(collector, run_id, "helpful", "unsure", author="ann")

    assert values_of(collector, run_id) == [("helpful", "unsure"), ("helpful", True)]
    assert found(collector) == [run_id]
    assert "valid name and value" in send(collector, record(3, "")).reason


def test_runs_are_filtered_by_numbers_truths_and_labels(collector):
    ids = {}
    for value in (0.2, 0.9, False, True, "rude", "3"):
        ids[value] = run(collector)
        score(collector, ids[value], "judge", value)
    score(collector, ids[0.2], "other", 1)

    for test, wanted in {
        "judge<0.5": [0.2, False],
        "judge >= 0.9": [0.9, True],
        "judge=false": [False],
        "judge=rude": ["rude"],
        "judge!=rude": ["3"],
        "judge=3": ["3"],
        "judge<0.5|other": [0.2],
        "nobody": [],
    }.items():
        assert set(found(collector, score=test)) == {ids[each] for each in wanted}, test


@pytest.mark.parametrize("test", ["<3", "a<", "a<rude", "a<<1", "a|"])
def test_a_filter_that_cannot_be_read_is_refused(test):
    with pytest.raises(ValidationError, match="score"):
        RunFilters(score=test)


@pytest.mark.parametrize(
    "fault",
    [
        {"name": "a<b"},
        {"name": " "},
        {"value": float("nan")},
        {"value": 10**400},
        {"value": None},
        {"run": " "},
    ],
)
def test_a_score_that_makes_no_sense_is_refused(fault):
    with pytest.raises(ValidationError, match=next(iter(fault))):
        Feedback(**{"run": "x", "name": "helpful", "value": 1} | fault)


def test_a_run_takes_only_so_many_scores(collector, monkeypatch):
    monkeypatch.setattr(limits, "MOST", 2)
    run_id = run(collector)
    for name in "aba":
        score(collector, run_id, name, 1)
    with pytest.raises(Conflict, match="at most"):
        score(collector, run_id, "c", 1)

    assert [name for name, _ in values_of(collector, run_id)] == ["a", "b"]


def test_bad_scores_are_failures_by_the_team_s_rule_and_are_charted(collector):
    poor, good = run(collector, thread="t"), run(collector, thread="t")
    for run_id, helpful, stars in ((poor, False, 1), (good, True, 5)):
        score(collector, run_id, "helpful", helpful)
        score(collector, run_id, "stars", stars)
    score(collector, poor, "helpful", 0.1, author="ann")
    feedback.set_rule(collector, LOCAL_USER, feedback.ScoreRule(name="stars", bad="<3"))

    groups = failures.list_failures(collector, RunFilters()).items
    assert sorted((group.score, group.count) for group in groups) == [("helpful<0.5", 1), ("stars<3", 1)]
    assert [found(collector, **group.filters) for group in groups] == [[poor], [poor]]
    helpful, stars = score_series(collector, RunFilters(), buckets=3)
    assert (helpful.total.scores, helpful.total.bad, helpful.labels) == (3, 2, {"false": 1, "true": 1})
    assert (stars.total.mean, sum(each.bad for each in stars.buckets)) == (3, 1)
    assert threads.list_threads(collector).items[0].bad_scores == 1


def test_scores_move_with_an_export_and_go_with_a_deletion(collector, tmp_path):
    run_id = run(collector, external_ids=["message-3"], user="kim")
    score(collector, "message-3", "helpful", False, "Wrong address.")
    entry = transfer.entry_of(collector, run_id)
    with Collector(Settings(db=f"sqlite:///{tmp_path}/other.db")) as other:
        ingest(other, runs.export_spans(collector, run_id))
        for _ in range(2):
            transfer.restore(other, LOCAL_USER, [entry])
        assert feedback.list_scores(other, "message-3") == entry.scores != []

    retention.delete_user(collector, "kim")
    for reference in (run_id, "message-3"):
        score(collector, reference, "helpful", False, "A late word.")

    assert rows_in(collector, score_rows, early_scores, aliases) == [0, 0, 0]
