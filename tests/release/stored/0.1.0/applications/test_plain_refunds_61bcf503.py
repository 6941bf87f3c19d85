"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 61bcf50360cd8dbc17f1dbf4966e399f.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_plain_refunds_61bcf503(flightreel_replay):
    run = flightreel_replay("test_plain_refunds_61bcf503.json", app="with_plain_python.py")

    assert run.value() == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
