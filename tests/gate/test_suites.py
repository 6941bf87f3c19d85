import pytest

from flightreel.schema.suites import NewSuite
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import retention, suites, transfer
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.settings import Settings
from tests.storage.spans import found, store_run


@pytest.fixture
def collector(migrated_url):
    with Collector(Settings(db=migrated_url, retention_bytes=1)) as opened:
        yield opened


def add(collector, name="nightly", **which):
    return suites.add(collector, LOCAL_USER, NewSuite(name=name, **which)).runs


def expire(collector):
    expiry = retention.Expiry(collector)
    while expiry():
        pass


def test_retention_leaves_a_suites_runs_until_they_leave_it(collector):
    named, listed, _ = (store_run(collector, word) for word in ("one", "zebra", "three"))
    assert (add(collector, run_ids=[named[:8]]), add(collector, filters={"q": "zebra"}, run_ids=[named])) == (
        1,
        2,
    )
    assert add(collector, "退款 2", run_ids=[listed]) == 1

    expire(collector)
    assert set(found(collector)) == set(found(collector, suite="nightly")) == {named, listed}
    suites.delete_suite(collector, LOCAL_USER, "nightly")
    expire(collector)
    assert found(collector) == [listed]
    suites.remove(collector, LOCAL_USER, "退款 2", listed)
    expire(collector)
    assert found(collector) == []


def test_a_deleted_run_leaves_its_suites_and_an_imported_one_joins_them(collector):
    gone, moved = store_run(collector, user="kim"), store_run(collector)
    add(collector, run_ids=[gone, moved])
    entry = transfer.entry_of(collector, moved)

    retention.delete_user(collector, "kim")
    assert suites.get_suite(collector, "nightly").runs == 1
    suites.delete_suite(collector, LOCAL_USER, "nightly")
    transfer.restore(collector, LOCAL_USER, [entry])
    assert entry.is_annotated and found(collector, suite="nightly") == [moved]


def test_what_cannot_be_added_adds_nothing(collector, monkeypatch):
    run, other = store_run(collector), store_run(collector)
    replay = store_run(collector, replay_id="r1", replay_of=run)
    monkeypatch.setattr(suites, "MAX_SUITE", 1)
    for error, cause, request in [
        (Invalid, "A suite's name", {"name": "../a", "run_ids": [run]}),
        (Invalid, "is a replay", {"run_ids": [run, replay]}),
        (Invalid, "no filter 'colour'", {"filters": {"colour": "red"}}),
        (NotFound, "There is no run", {"run_ids": [run, "f" * 32]}),
        (NotFound, "No run matches", {"filters": {"name": "absent"}}),
        (Conflict, "would have 2", {"run_ids": [run, other]}),
    ]:
        with pytest.raises(error, match=cause):
            add(collector, **request)
    assert suites.list_suites(collector).items == []
