import pytest
from fastapi.testclient import TestClient
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel_collector.app import create_app
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import batches
from flightreel_collector.errors import Forbidden, NotFound
from flightreel_collector.roles import Permission, Principal
from flightreel_collector.runs import annotations
from flightreel_collector.settings import Settings
from tests.storage.spans import Trace, send, store_run


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(Settings(db=f"sqlite:///{tmp_path_factory.mktemp('api')}/a.db")) as opened:
        yield opened


@pytest.fixture(scope="module")
def api(collector):
    return TestClient(create_app(collector), base_url="http://127.0.0.1/api/v1")


def test_a_run_and_its_steps_are_served(api, collector):
    trace = Trace()
    root = trace.step("served", input={"n": 2**53 + 1})
    node = trace.step("plan", root, 10, 30, error=KeyError("id"))
    send(collector, node, root)
    (run,) = api.get("/runs", params={"name": "served", "q": ""}).json()["items"]
    assert run == api.get(f"/runs/{trace.id[:10]}").json()
    steps = api.get(f"/runs/{trace.id}/steps").json()["items"]
    assert [(step["name"], step["status"]) for step in steps] == [("served", "ok"), ("plan", "failed")]
    state = api.get(f"/runs/{trace.id}/steps/{steps[1]['id']}").json()["state"]
    assert (state["node_key"], state["error_type"]) == ("plan", "NodeError")
    assert state["metrics"]["completion_time_ms"] - state["metrics"]["invoke_time_ms"] == 20
    batch = api.post(f"/runs/{trace.id}/steps/batch", json={"ids": [steps[1]["id"], steps[0]["id"]]}).json()
    assert [step["state"]["input"] for step in batch["items"]] == [None, {"n": 2**53 + 1}]
    exported = ExportTraceServiceRequest.FromString(api.get(f"/runs/{trace.id}/otlp").content)
    assert list(exported.resource_spans[0].scope_spans[0].spans) == [node, root]


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/nothing", 404, "There is no GET /api/v1/nothing"),
        ("PUT", "/runs", 405, "There is no PUT"),
        ("GET", "/runs/" + "0" * 32, 404, "may have expired"),
        ("GET", "/runs?limit=1001", 422, "limit: "),
        ("GET", "/runs?status=broken", 422, "status: Choose one of running, ok"),
        ("GET", "/runs?stauts=failed", 422, "stauts: "),
        ("GET", "/runs?min_duration_ms=nan", 422, "min_duration_ms: "),
        ("DELETE", "/runs", 422, "`thread` or `user`"),
    ],
)
def test_an_error_is_a_problem_document_that_names_the_cause(api, method, path, status, cause):
    response = api.request(method, path)
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert cause in response.json()["detail"]


def test_a_run_is_pinned_marked_and_deleted(api, collector):
    run_id = store_run(collector, thread="a/b c")
    api.patch(f"/runs/{run_id}", json={"pinned": True, "marked_wrong": True})
    run = api.patch(f"/runs/{run_id}", json={"pinned": False}).json()
    assert (run["pinned"], run["marked_wrong"]) == (False, True)
    assert api.delete("/runs", params={"thread": "a/b c"}).json() == {"runs": 1}
    assert api.get(f"/runs/{run_id}").status_code == 404


def test_a_note_is_left_on_a_step_and_only_its_author_or_an_admin_removes_it(api, collector):
    trace = Trace()
    root = trace.step("support")
    send(collector, root)
    notes, step_id = f"/runs/{trace.id}/notes", root.span_id.hex()
    assert api.post(notes, json={"step_id": step_id, "text": " "}).status_code == 422
    assert api.post(notes, json={"step_id": "0" * 16, "text": "lost"}).status_code == 404
    note = api.post(notes, json={"step_id": step_id, "text": "wrong\r\naddress"}).json()
    assert (note["text"], api.get(notes).json()["items"]) == ("wrong\naddress", [note])
    with pytest.raises(Forbidden):
        annotations.delete_note(
            collector, Principal("kim", frozenset({Permission.DEVELOP})), trace.id, note["id"]
        )
    assert api.delete(f"{notes}/{note['id']}").status_code == 204
    assert api.get(notes).json()["items"] == []


def test_a_prefix_that_names_no_batch_is_not_found(collector):
    with pytest.raises(NotFound):
        batches.get_batch(collector, "5c1e")
