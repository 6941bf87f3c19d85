"""What every integration records."""

import json

from flightreel.core import spanformat
from flightreel.schema.runs import Shape
from tests.conformance.shops import MODEL
from tests.plain.harness import record


def calls(recording):
    return recording.details([step for step in recording.steps if step.kind in spanformat.CALL_KINDS])


def test_a_run_is_one_graph_with_each_call_once(build, model):
    recording = record(build().ask, "refund A1")

    assert (recording.root.name, recording.root.kind, recording.root.status) == ("shop", "graph", "ok")
    assert [step.name for step in calls(recording)] == [MODEL, "lookup", MODEL, "refund", MODEL]
    assert {recording.get(step.parent_id).kind for step in calls(recording)} == {"node"}
    assert sum(step.prompt_tokens for step in recording.steps) == 10 * len(model.requests) == 30
    assert sum(step.completion_tokens for step in recording.steps) == 15


def test_calls_hold_their_input_and_output(build):
    first, _, _, refund, last = calls(record(build().ask, "refund A1"))

    assert "refund A1" in json.dumps(first.state.input)
    assert "You refund orders." in json.dumps(first.state.input)
    assert refund.state.input == {"amount": 100}
    assert "paid 100" in json.dumps(refund.state.output)
    assert "Done: paid 100" in json.dumps(last.state.output)


def test_the_picture_names_the_nodes_that_ran(build):
    recording = record(build().ask, "refund A1")
    shape = Shape.model_validate(recording.detail(recording.root).attributes[spanformat.GRAPH])

    assert {step.name for step in recording.steps if step.kind == "node"} <= {
        node.name for node in shape.nodes
    }


def test_a_stream_reaches_the_application_in_pieces_and_is_recorded_whole(build):
    pieces = []
    recording = record(lambda: pieces.extend(build().stream("refund A1")))

    assert len(pieces) > 1
    assert "".join(pieces) == "Done: paid 100"
    assert {step.status for step in recording.steps} == {"ok"}
    assert [step.name for step in calls(recording)] == [MODEL, "lookup", MODEL, "refund", MODEL]
    last = calls(recording)[-1]
    assert "Done: paid 100" in json.dumps(last.state.output)
    assert (last.prompt_tokens, last.completion_tokens) == (10, 5)
    assert last.attributes[spanformat.FIRST_CHUNK_MS] > 0


def test_recording_changes_neither_the_requests_nor_the_result(build, model):
    def sent():
        requests = [json.dumps(request).split("call_")[0].split('"fc_')[0] for request in model.requests]
        model.requests.clear()
        return requests

    results = []
    record(lambda: results.append(build().ask("refund A1")))
    recorded = sent()

    assert results == [build().ask("refund A1")] == ["Done: paid 100"]
    assert recorded == sent()


def test_a_failed_tool_fails_its_step_and_the_run_unless_the_framework_goes_on(build, world):
    world.down = True
    shop = build()
    recording = record(shop.ask, "refund A1")

    assert recording.root.status == ("ok" if shop.survives_tool_errors else "failed")
    assert recording.detail(recording.find("refund")).state.error == "ConnectionError: The bank is down."


def test_a_failed_model_call_is_one_failed_step(build, model):
    model.script = lambda _: 400
    recording = record(build().ask, "refund A1")

    assert recording.root.status == "failed"
    assert [(step.name, step.status) for step in calls(recording)] == [(MODEL, "failed")]


def test_a_secret_in_the_prompt_is_masked(build):
    secret = "sk-proj-" + "a1B2" * 12
    recording = record(build().ask, f"my key is {secret} refund A1")

    assert recording.root.status == "ok"
    assert secret not in "".join(step.model_dump_json() for step in recording.details(recording.steps))
