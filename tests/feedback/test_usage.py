"""The sums behind the Costs page, held against pricing every step by itself."""

import random
from collections import defaultdict
from importlib import import_module

import pytest
from sqlalchemy import select

from flightreel.core import spanformat
from flightreel_collector.conventions import genai
from flightreel_collector.insights import costs
from flightreel_collector.insights.costs import Call, Pricing
from flightreel_collector.insights.spending import spending
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage import tables
from flightreel_collector.storage.times import from_nanoseconds
from flightreel_collector.storage.usage import DAY_NS, EXTRA_UNITS
from tests.feedback.world import usage
from tests.storage.spans import EPOCH_NS, Trace, send

MODELS = ["gpt-4o", "claude-sonnet-4-5", "acme-7", "llama3:8b"]
FILTERS = [
    {},
    {"name": "billing"},
    {"user": "u1"},
    {"service": "shop", "status": "failed"},
    {"status": "running"},
    {"status": "recovered"},
    {"trouble": "error"},
    {"erring_node": "plan"},
    {"min_tokens": 100_000},
    {"without": "error_type"},
    {"model": "acme-7"},
    {"q": "fox"},
    {"q": '"red fox"'},
    {"replays": "only"},
    {"since": from_nanoseconds(EPOCH_NS + DAY_NS), "until": from_nanoseconds(EPOCH_NS + 3 * DAY_NS)},
]


def store_runs(collector, extras=True):
    """In any order, so that runs gain calls after they end, and calls turn out to be duplicates."""
    chance, spans = random.Random(0), []
    for _ in range(30):
        trace = Trace()
        trace.start_ns = EPOCH_NS + chance.randrange(4 * DAY_NS)
        labels = chance.choice([{}, {"replay_id": "r"}, *({"user": f"u{n}"} for n in range(6))])
        error = chance.choice([None, None, ValueError()])
        text = chance.choice(["red fox", "fox red", "hen"])
        name = chance.choice(["support", "billing"])
        root = trace.step(name, input=text, error=chance.choice([None, error]), **labels)
        node = trace.step("plan", root, error=error)
        spans += [node, root] if chance.random() < 0.8 else [node]
        if root not in spans:  # another producer's labels may be on any step
            spans.append(trace.step("open", root, **labels))
        for _ in range(chance.randrange(5)):
            more = {spanformat.KIND: "model", spanformat.CACHE_READ_TOKENS: chance.choice([0, 700])}
            more |= {"gen_ai.response.id": chance.choice("abc")}
            more |= {spanformat.CACHE_WRITE_TOKENS: chance.randrange(50)} if extras else {}
            counts = usage(chance.choice(MODELS), chance.choice([500, 900, 32_001, 250_000]), 40, **more)
            at = chance.choice([0, 1, 86_400_000])
            spans.append(trace.span("chat", node, at, at + 10, counts))
    chance.shuffle(spans)
    for start in range(0, len(spans), 25):
        send(collector, *spans[start : start + 25])


def test_costs_equal_the_sum_of_the_steps_under_every_kind_of_filter(collector, monkeypatch):
    listed = costs.list_prices.listed

    def dearer_on_odd_days(*what):
        rates = listed(*what)
        return rates and {
            unit: rate * (1 + what[-1] % 2 * (what[0] == "gpt-4o")) for unit, rate in rates.items()
        }

    monkeypatch.setattr(costs.list_prices, "listed", dearer_on_odd_days)
    store_runs(collector)
    calls = {
        run.id: [step for step in runs.all_steps(collector, run.id) if step.model and not step.duplicate]
        for run in runs.list_runs(collector, RunFilters(replays="include")).items
    }
    for given in FILTERS:
        filters, expected = RunFilters(**given), defaultdict(lambda: defaultdict(lambda: [0, 0, 0, 0]))
        found = spending(collector, filters, buckets=7, limit=2)
        for run in runs.list_runs(collector, filters).items:
            [at] = [at for at, each in enumerate(found.buckets) if each.start <= run.started_at < each.end]
            for step in calls[run.id]:
                cost = Pricing().cost(Call.of(step))
                for kind, name in (
                    ("at", at),
                    ("model", step.model),
                    ("graph", run.name),
                    ("user", run.user_id),
                ):
                    for place, amount in enumerate([cost or 0, 1, cost is None, step.prompt_tokens]):
                        expected[kind][name][place] += amount

        assert found.total.calls, given
        for at, bucket in enumerate(found.buckets):
            assert figures(bucket) == pytest.approx(expected["at"][at]), given
        for kind, shown in ("model", found.models), ("graph", found.graphs), ("user", found.users):
            ranked = sorted(expected[kind].values(), reverse=True)
            assert [each.cost for each in shown] == pytest.approx([each[0] for each in ranked[:2]]), given
            for each in shown:
                assert figures(each) == pytest.approx(expected[kind][each.name]), given
            assert (kind in found.others) == (len(ranked) > 2)
            if rest := found.others.get(kind):
                assert rest.name == f"{len(ranked) - 2} more"
                assert rest.calls + sum(each.calls for each in shown) == found.total.calls


def figures(spent):
    return [spent.cost, spent.calls, spent.unpriced_calls, spent.prompt_tokens]


def test_an_upgrade_sums_stored_runs_as_ingest_does_and_costs_need_no_steps(collector):
    def stored():
        with collector.db.read() as connection:
            rows = connection.execute(select(*(each for each in tables.usage.c if each.name != "number")))
            return sorted(rows, key=lambda row: row[:3])

    store_runs(collector, extras=False)
    ingested, spent = stored(), spending(collector, RunFilters(status="ok"))
    with collector.db.write() as connection:
        connection.execute(tables.usage.delete())
        connection.exec_driver_sql(
            import_module(f"{tables.__package__}.migrations.versions.0005_usage")._FILL
        )
        connection.execute(tables.steps.delete())

    assert stored() == ingested
    assert spending(collector, RunFilters(status="ok")).total.cost == pytest.approx(spent.total.cost) != 0


def test_every_unit_that_is_read_has_a_column():
    assert {unit for _, unit in genai._EXTRA_USAGE} == set(EXTRA_UNITS)
