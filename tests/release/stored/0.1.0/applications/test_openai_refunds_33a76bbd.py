"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 33a76bbd8077942f6abf3e1dfe1b4472.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_openai_refunds_33a76bbd(flightreel_replay):
    run = flightreel_replay("test_openai_refunds_33a76bbd.json", app="with_openai_agents.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
