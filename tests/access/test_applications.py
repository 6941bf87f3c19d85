"""Real applications, runners and commands against a collector with sign-in."""

import json
import secrets

import pytest
from click.testing import CliRunner

from flightreel.core import versions
from flightreel.values import mask_text
from flightreel_collector.commands import access
from tests.access.team import PASSWORD, bearer, new_email, new_login
from tests.support.processes import Process, Runner, cli, python
from tests.support.waiting import until

SHOP = """
import os, sys
import flightreel

flightreel.init(debug="SHOP_DEBUG" in os.environ)

@flightreel.tool
def refund(amount):
    return f"paid {amount}"

@flightreel.node
def pay(amount):
    return refund(amount)

@flightreel.graph
def shop(amount):
    return pay(amount)

if __name__ == "__main__":
    for amount in sys.argv[2:]:
        print(shop(int(amount)))
    flightreel.flush(float(sys.argv[1]))
"""


class Shop:
    def __init__(self, team, folder):
        self.team, self.folder, self.service = team, folder, f"shop-{secrets.token_hex(4)}"
        (folder / "shop.py").write_text(SHOP)

    def options(self, key, **env):
        own = {"FLIGHTREEL_SERVICE": self.service, "FLIGHTREEL_SPOOL": f"{self.folder}/spool"}
        return {"cwd": self.folder, "env": self.team.env | own | {"FLIGHTREEL_API_KEY": key} | env}

    def runs(self):
        return self.team.get("/runs", service=self.service)["items"]

    def recorded(self):
        python("shop.py", 60, 5, check=True, **self.options(self.team.key("ingest")))
        run = self.runs()[0]["id"]
        (step,) = [step for step in self.team.get(f"/runs/{run}/steps")["items"] if step["name"] == "pay"]
        return {"run_id": run, "step_id": step["id"]}


@pytest.fixture
def shop(team, tmp_path):
    return Shop(team, tmp_path)


@pytest.mark.parametrize(("role", "status"), [(None, "401"), ("viewer", "403")])
def test_a_refused_application_runs_on_warns_once_and_loses_nothing(team, shop, role, status):
    done = python("shop.py", 2, 1, 2, 3, check=True, **shop.options(team.key(role) if role else ""))
    assert done.stdout.splitlines() == ["paid 1", "paid 2", "paid 3"]
    (warning,) = done.stderr.splitlines()
    assert status in warning and "FLIGHTREEL_API_KEY" in warning
    assert shop.runs() == []
    cli("flush", check=True, **shop.options(team.key("ingest")))
    assert [run["status"] for run in shop.runs()] == ["ok"] * 3


def test_the_server_delivers_what_dead_processes_left_in_its_own_spool_folder(team, shop):
    python("shop.py", 0, 1, check=True, **shop.options("", FLIGHTREEL_SPOOL=team.spool))
    assert until(shop.runs)[0]["status"] == "ok"


def test_a_revoked_key_is_named_as_such_and_its_spool_is_not_let_in(team, shop):
    own_spool = {"FLIGHTREEL_SPOOL": team.spool}
    done = python("shop.py", 3, 1, check=True, **shop.options("frk_revoked", **own_spool))
    assert "wrong, revoked or expired" in done.stderr
    python("shop.py", 0, 2, check=True, **shop.options("", **own_spool))
    assert [run["input_preview"] for run in until(shop.runs)] == ['{"amount": 2}']
    cli("flush", check=True, **shop.options(team.key("ingest"), **own_spool))
    assert len(shop.runs()) == 2

    refused = cli("runner", "shop", **shop.options("frk_revoked"))
    assert refused.returncode == 2 and "Traceback" not in refused.stderr, refused.stderr


def test_a_runner_key_replays_without_reading_anything_else_and_all_is_logged(team, shop):
    start, key, (email, browser) = shop.recorded(), team.key("runner"), new_login(team.collector, "developer")
    with Runner(team, "shop", **shop.options(key)):
        asked = start | {"input": {"amount": 7654321}}
        replay = team.ask(browser, "POST", "/api/v1/replays", json=asked).raise_for_status().json()
        (pause,) = until(lambda: team.get("/pauses", run=replay["run_id"])["items"])
        recording = f"/api/v1/runner/replays/{replay['id']}/recording"
        assert team.ask(bearer(key), "GET", recording).status_code == 200
        assert team.ask(bearer(team.key("runner")), "GET", recording).status_code == 403
        assert (
            team.ask(bearer(key), "POST", f"{recording}/{'a' * 32}/steps", json={"ids": []}).status_code
            == 403
        )
        team.ask(browser, "POST", f"/api/v1/pauses/{pause['id']}", json={"action": "continue"})
        until(lambda: team.get(f"/replays/{replay['id']}")["status"] == "ok")
        assert team.ask(bearer(key), "GET", recording).status_code == 409
    assert team.get(f"/runs/{replay['run_id']}")["replay_of"] == start["run_id"]

    team.client.delete(f"/api/v1/runs/{start['run_id']}").raise_for_status()
    deleted, decided, started = (
        team.get("/audit", limit=50, q="run")["items"][:1] + team.get("/audit", q=email)["items"][:2]
    )
    assert (deleted["action"], deleted["actor"], deleted["detail"]) == (
        "runs.deleted",
        team.get("/me")["name"],
        "runs: 2",
    )
    assert (decided["action"], started["action"], started["target"]) == (
        "pause.decided",
        "replay.started",
        replay["id"],
    )
    assert "decision: continue; held: refund" in decided["detail"] and "edited" in started["detail"]
    assert "7654321" not in json.dumps(team.get("/audit"))


def test_a_personal_runner_takes_only_its_owners_replays_unless_it_is_shared(team):
    (ann, anns_browser), (_, bobs_browser) = (new_login(team.collector, "developer") for _ in range(2))
    key, name = bearer(team.key("developer", owner=ann)), f"graph-{secrets.token_hex(4)}"
    runner = f"/api/v1/runner/runners/{secrets.token_hex(16)}"

    def answers(shared):
        said = {
            "name": "laptop",
            "app": "shop",
            "version": versions.own(),
            "shared": shared,
            "graphs": [{"name": name, "module": "shop"}],
        }
        team.ask(key, "PUT", runner, json=said).raise_for_status()
        askers = (anns_browser, bobs_browser, bearer(team.key("admin")))
        return [
            team.ask(each, "POST", "/api/v1/replays", json={"graph_id": name}).status_code for each in askers
        ]

    assert (answers(shared=False), answers(shared=True)) == ([200, 409, 409], [200, 200, 200])
    team.ask(key, "DELETE", runner)


def test_a_debugged_application_stops_at_a_breakpoint_with_a_runner_key(team, shop):
    point = team.post("/breakpoints", {"node": "pay", "hit_limit": 1, "timeout": 150})
    with Process("shop.py", 60, 5, **shop.options(team.key("runner"), SHOP_DEBUG="1")) as application:
        (pause,) = application.wait_for(lambda: team.get("/pauses")["items"])
        team.post(f"/pauses/{pause['id']}", {"action": "continue", "value": {"amount": 9}})
        assert application.process.wait(90) == 0 and application.log == "paid 9\n"
    assert shop.runs()[0]["status"] == "ok"
    team.client.delete(f"/api/v1/breakpoints/{point['id']}")
    logged = [entry["action"] for entry in team.get("/audit", q=point["id"])["items"]]
    assert logged == ["breakpoint.removed", "breakpoint.added"]


def test_a_key_from_the_command_line_logs_in_replays_and_is_revoked(team, shop):
    start, database = shop.recorded(), ["--db", team.db_url]
    made = cli("keys", "create", "--role", "developer", "--name", shop.service, *database, check=True)
    key = made.stdout.splitlines()[-1]
    assert key not in mask_text(f"my key is {key}")
    options = shop.options("", XDG_CONFIG_HOME=str(shop.folder))
    assert shop.service in cli("login", team.url, "--key", key, check=True, **options).stdout
    replayed = cli(
        "replay", start["run_id"], "--from", "pay", "--app", "shop", "--json", check=True, **options
    )
    assert team.get(f"/runs/{json.loads(replayed.stdout)['run_id']}")["status"] == "ok"

    listed = CliRunner().invoke(access.keys, ["list", *database]).output
    assert shop.service in listed and key not in listed
    codes = [CliRunner().invoke(access.keys, ["revoke", shop.service, *database]).exit_code for _ in range(2)]
    assert codes == [0, 2] and team.ask(bearer(key), "GET", "/api/v1/me").status_code == 401


def test_people_are_managed_from_the_command_line(team):
    def people(*arguments, input=None):
        done = CliRunner().invoke(access.people, [*arguments, "--db", team.db_url], input=input)
        assert done.exit_code == 0, done.output
        return done.stdout

    def role():
        listed = json.loads(people("list", "--json"))["items"]
        return [person["role"] for person in listed if person["email"] == email]

    email = new_email()
    people("add", email, "--role", "viewer", "--password-stdin", input=f"\ufeff{PASSWORD}\r\n")
    assert team.ask({}, "POST", "/sign-in", data={"email": email, "password": PASSWORD}).status_code == 303
    people("role", email, "developer")
    assert role() == ["developer"]
    assert email in team.ask({}, "GET", people("reset", email, "--public-url", team.url).strip()).text
    people("remove", email)
    assert role() == []
