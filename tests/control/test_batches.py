import itertools
import threading

import pytest

from tests.support.waiting import until

PRICE = 'return {"price": unit_price() * items + 6 // items}'


def start(delivery, **request):
    return delivery.server.post("/batches", request)


def report(delivery, batch):
    def look():
        now = delivery.server.get(f"/batches/{batch['id']}", done=batch["total"], wait=5)
        return now["status"] != "running" and now

    return until(look)


def trial(delivery, **options):
    return report(delivery, start(delivery, node="total", filters={"service": delivery.service}, **options))


def verdicts(delivery, batch):
    by_run = {item["original_id"]: item["finding"]["verdict"] for item in batch["items"]}
    return [by_run.get(run_id) for run_id in delivery.runs.values()]


def repeat(delivery, **options):
    return start(
        delivery, repeat={"run_id": delivery.runs[1], "step_id": "locate", "scope": "node"}, **options
    )


def test_a_fix_sorts_recorded_runs_into_verdicts(delivery):
    fix = 'return {"price": {0: 0, 1: 16, 2: 99, 4: book(4), 5: 51}[items]}'
    lazy = fix.replace("book(4)", "items == 4 and book(4)")
    delivery.save(PRICE, f"unit_price()\n    {lazy}")
    batch = trial(delivery)
    assert verdicts(delivery, batch) == [
        "fixed",
        "unchanged",
        "changed",
        "newly_failing",
        "held",
        "unchanged",
    ]
    assert (batch["status"], batch["done"], batch["verdicts"]["unchanged"]) == ("done", 6, 2)


def test_a_check_says_what_right_means(delivery):
    delivery.save(PRICE, PRICE.replace("+ 6 // items", "+ 6 // items - 10 * (items == 4)"))
    batch = trial(delivery, check="output.price < `40`", last=5)
    assert verdicts(delivery, batch) == [
        None,
        "unchanged",
        "unchanged",
        "unchanged",
        "fixed",
        "still_failing",
    ]


def test_stubs_answer_for_the_whole_batch(delivery):
    delivery.save(PRICE, PRICE.replace("6 // items", "100"))
    batch = trial(delivery, scope="downstream", stubs={"book": "stubbed"}, field="output.receipt")
    assert [(group["value"], group["tools"], group["count"]) for group in batch["groups"]] == [
        ("stubbed", ["unit_price", "book"], 6)
    ]


def test_a_runner_tries_whole_runs_and_a_tool_by_its_name(delivery):
    filters = {"service": delivery.service}
    whole = report(delivery, start(delivery, whole=True, filters=filters))
    tool = report(delivery, start(delivery, node="unit_price", filters=filters))
    assert verdicts(delivery, whole) == ["still_failing", *["unchanged"] * 5]
    assert (tool["verdicts"]["unchanged"], tool["passed"]) == (6, True)


def test_a_bad_run_does_not_stop_a_batch(delivery):
    batch = report(
        delivery, start(delivery, node="confirm", run_ids=["f" * 32, delivery.runs[0], delivery.runs[1]])
    )
    assert sorted(item["status"] for item in batch["items"]) == ["ok", "refused", "refused"]
    assert batch["unjudged"] == 2


def test_repeats_use_live_models_and_group_their_outcomes(delivery):
    replies = itertools.cycle(["office", "office", "home"])
    delivery.model.script = lambda _: next(replies)
    batch = report(delivery, repeat(delivery, times=6, field="output.address"))
    assert [(group["value"], group["count"]) for group in batch["groups"]] == [("office", 4), ("home", 2)]
    assert batch["tokens"] == 6 * 15


def test_a_batch_stops_at_its_token_budget(delivery):
    batch = report(delivery, repeat(delivery, times=10, parallel=1, token_budget=40))
    assert (batch["status"], batch["tokens"]) == ("over_budget", 45)
    assert [item["status"] for item in batch["items"]] == ["ok"] * 3 + ["cancelled"] * 7


def test_a_batch_runs_no_more_than_its_share_at_once_and_can_be_cancelled(delivery):
    asked, release = [], threading.Event()
    delivery.model.script = lambda request: asked.append(request) or (release.wait(90) and "home")
    batch = repeat(delivery, times=10, parallel=2)
    try:
        until(lambda: len(asked) == 2)
        delivery.server.post(f"/batches/{batch['id']}/cancel")
        ended = report(delivery, batch)
    finally:
        release.set()
    assert (ended["status"], len(asked)) == ("cancelled", 2)
    assert {item["status"] for item in ended["items"]} == {"cancelled"}


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"node": "total", "check": "price == `80`"}, "output.price"),
        ({"node": "total", "field": "output["}, "not JMESPath"),
        ({"node": "total", "filters": {"graph": "x"}}, "no filter 'graph'"),
        ({"node": "no such node"}, "no such node"),
        ({"node": "total", "allow": ["book"]}, "allow_each_time"),
        ({}, "either repeat"),
    ],
)
def test_a_batch_that_cannot_work_is_refused_with_the_cause(server, request_, cause):
    answer = server.client.post("/api/v1/batches", json=request_)
    assert answer.is_client_error
    assert cause in answer.json()["detail"]
