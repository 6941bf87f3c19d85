"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 1d3e06c2fa1d7a19ed5b2a378bfa0b32.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_pydantic_refunds_1d3e06c2(flightreel_replay):
    run = flightreel_replay("test_pydantic_refunds_1d3e06c2.json", app="with_pydantic_ai.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
