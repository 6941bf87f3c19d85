"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 07626f265e89e8218a8d8fcdbfb80b56.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_langgraph_refunds_07626f26(flightreel_replay):
    run = flightreel_replay("test_langgraph_refunds_07626f26.json", app="with_langgraph.py")

    assert run.value("messages[5].content") == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
