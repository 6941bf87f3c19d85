import pytest

from tests.otlp import corpus


def texts(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("case", corpus.cases())
def test_a_producer_reads_as_expected_through_the_collector(server, case):
    for body, content_type in corpus.requests(case):
        response = server.client.post("/v1/traces", content=body, headers={"content-type": content_type})
        assert (response.status_code, response.content) in [(200, b""), (200, b"{}")]

    for run_id, expected in corpus.expected(case).items():
        run = server.get(f"/runs/{run_id}")
        ids = [step["id"] for step in server.get(f"/runs/{run_id}/steps")["items"]]
        steps = server.post(f"/runs/{run_id}/steps/batch", {"ids": ids})["items"]
        shown = "\n".join(texts([[step["state"]["input"], step["state"]["output"]] for step in steps]))
        assert {
            "spans": run["step_count"],
            "prompt_tokens": run["prompt_tokens"],
            "completion_tokens": run["completion_tokens"],
            "model_calls": sum(step["kind"] == "model" and not step["duplicate"] for step in steps),
            "tools": sorted(step["name"] for step in steps if step["kind"] == "tool"),
            "has_error": run["failed_steps"] > 0,
            "paused": run["status"] == "paused",
            "must_contain": [text for text in expected["must_contain"] if text in shown],
        } == {key: value for key, value in expected.items() if key != "note"}
        for text in expected["must_contain"][:1]:
            assert run_id in [found["id"] for found in server.get("/runs", q=text, limit=1000)["items"]]
