"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 6f93bcbbfa65542a9a44d16d36b3f0a3.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_openai_refunds_6f93bcbb(flightreel_replay):
    run = flightreel_replay("test_openai_refunds_6f93bcbb.json", app="with_openai_agents.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
