"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 8c483f65934d0990c84fa1ad60540556.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_plain_refunds_8c483f65(flightreel_replay):
    run = flightreel_replay("test_plain_refunds_8c483f65.json", app="with_plain_python.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
