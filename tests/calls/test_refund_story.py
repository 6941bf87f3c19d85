"""The application, the collector and the runner as separate processes, around a real ledger."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from tests.calls.web import Web
from tests.support.model_server import ModelServer, tool_call
from tests.support.processes import Runner, python
from tests.support.waiting import until

BROKEN = Path(__file__).with_name("refund_app.py").read_text()
FIXED = BROKEN.replace('entries["price"] -', 'entries["price"] - entries["voucher"] -')


def script(request):
    system, last = request["messages"][0], request["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    return tool_call("refund", order="A-17", amount=int(system["content"].split()[-1]))


class Story:
    def __init__(self, server, folder, ledger, model, vectors):
        self.server, self.ledger, self.model, self.vectors = server, ledger, model, vectors
        self.file = folder / "refund_app.py"
        service = uuid.uuid4().hex
        self.env = server.env | model.env | {"LEDGER": ledger, "VECTORS": vectors.url, "SERVICE": service}
        self.file.write_text(BROKEN)
        python(self.file, env=self.env, cwd=folder, check=True)
        [self.run] = server.get("/runs", service=service)["items"]
        steps = server.get(f"/runs/{self.run['id']}/steps")["items"]
        self.quote = next(step["id"] for step in steps if step["name"] == "quote")
        self.runner = Runner(server, "refund_app:graph", env=self.env, cwd=folder)

    def refunds(self):
        with psycopg.connect(self.ledger) as ledger:
            return [amount for (amount,) in ledger.execute("SELECT amount FROM ledger WHERE kind = 'refund'")]

    def replay(self, code):
        if self.file.read_text() != code:
            self.file.write_text(code)
        return self.server.post("/replays", {"run_id": self.run["id"], "step_id": self.quote})

    def pause_of(self, replay):
        return self.runner.wait_for(lambda: self.server.get("/pauses", run=replay["run_id"])["items"])[0]

    def end_of(self, replay):
        def ended():
            now = self.server.get(f"/replays/{replay['id']}")
            return now["status"] not in ("queued", "running", "paused") and now

        return until(ended, 120, lambda: self.runner.log)


@pytest.fixture(scope="module")
def story(server, postgres, tmp_path_factory):
    ledger = postgres.new_database()
    with psycopg.connect(ledger) as connection:
        connection.execute("CREATE TABLE ledger (id text, kind text, amount int)")
        connection.execute("INSERT INTO ledger VALUES ('A-17', 'price', 100), ('A-17', 'voucher', 20)")
    with ModelServer(script) as model, Web() as vectors:
        vectors.documents["/search"] = {"text": "Broken goods are refunded."}
        told = Story(server, tmp_path_factory.mktemp("refunds"), ledger, model, vectors)
        with told.runner:
            yield told


def test_the_bug_is_reproduced_then_fixed_and_no_money_moves(story):
    asked, refunds = len(story.model.requests), story.refunds()
    assert refunds[0] == 100

    same = story.end_of(story.replay(BROKEN))

    assert (same["status"], same["output"]["owed"], same["caveats"]) == ("ok", 100, [])
    assert same["output"]["messages"][-1]["content"] == "Refunded 100."
    assert len(story.model.requests) == asked and len(story.vectors.seen) == 1

    replay = story.replay(FIXED)
    held = story.pause_of(replay)
    assert (held["reason"], held["name"]) == ("held", "refund")
    assert (held["value"]["amount"], held["recorded_input"]["amount"]) == (80, 100)
    story.server.post(f"/pauses/{held['id']}", {"action": "answer", "value": "Refunded 80."})
    fixed = story.end_of(replay)

    assert (fixed["output"]["owed"], fixed["output"]["messages"][-1]["content"]) == (80, "Refunded 80.")
    assert not [caveat for caveat in fixed["caveats"] if caveat["kind"] in ("live_read", "live_call")]
    assert story.refunds() == refunds and len(story.vectors.seen) == 1


def test_two_people_who_approve_at_once_pay_once(story):
    before, replay = story.refunds(), story.replay(FIXED)
    url = f"/api/v1/pauses/{story.pause_of(replay)['id']}"

    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda _: story.server.client.post(url, json={"action": "continue"}), range(2))
        )

    assert sorted(answer.is_success for answer in answers) == [False, True]
    assert story.end_of(replay)["status"] == "ok" and story.refunds() == [*before, 80]
