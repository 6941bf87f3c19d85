"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run c0e5825a34031abdf79263752b454b28.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_pydantic_refunds_c0e5825a(flightreel_replay):
    run = flightreel_replay("test_pydantic_refunds_c0e5825a.json", app="with_pydantic_ai.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
