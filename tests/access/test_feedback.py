from tests.access.team import bearer, new_login
from tests.storage.spans import Trace


def test_an_ingest_key_sends_a_score_and_learns_nothing_of_the_run(team):
    key, trace = team.key("ingest"), Trace()
    team.send(key, trace.step("support", external_ids=["seen-1"]))

    def answer(run):
        sent = team.ask(
            bearer(key), "POST", "/api/v1/feedback", json={"run": run, "name": "ok", "value": False}
        )
        return sent.status_code, sent.json() | {"created_at": None}

    assert answer("seen-1") == answer("never-seen") == answer(trace.id[:8])
    assert [each["author"] for each in team.get(f"/runs/{trace.id}/scores")["items"]] == ["application"]
    assert team.ask(bearer(key), "GET", f"/api/v1/runs/{trace.id}/scores").status_code == 403


def test_only_its_author_or_an_admin_deletes_a_score(team):
    trace = Trace()
    team.send(team.key("ingest"), trace.step("support"))
    (author, own), (_, other) = new_login(team.collector, "developer"), new_login(team.collector, "developer")
    team.ask(own, "POST", "/api/v1/feedback", json={"run": trace.id, "name": "tone", "value": "rude"})

    def delete(headers):
        which = {"name": "tone", "author": author}
        return team.ask(headers, "DELETE", f"/api/v1/runs/{trace.id}/scores", params=which).status_code

    assert [delete(other), delete(own), delete(own)] == [403, 204, 404]
    assert [entry["actor"] for entry in team.get("/audit", action="score.deleted", q=trace.id)["items"]] == [
        author
    ]


def test_only_an_admin_sets_a_destination_or_a_price(team):
    developer = bearer(team.key("developer"))
    routes = [("POST", "/alerts"), ("POST", "/alerts/1/test"), ("DELETE", "/alerts/1"), ("PUT", "/prices")]

    assert {team.ask(developer, method, "/api/v1" + path).status_code for method, path in routes} == {403}
    assert {team.ask(developer, "POST", path).status_code for path in ("/alerts", "/prices")} == {403}
