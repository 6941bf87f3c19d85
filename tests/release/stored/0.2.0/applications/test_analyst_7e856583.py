"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 7e856583ae9b398442a7980db611ff67.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_analyst_7e856583(flightreel_replay):
    run = flightreel_replay("test_analyst_7e856583.json", app="analyst.py")

    assert run.value() == ["Many", " ord", "ers ", "came", " in ", "toda", "y."]
