"""Replays a recorded run on today's code, offline: calls are served from the recording.

Exported from flightreel's run 68460e0c6452bbc85ebed5a9b8cffbc7.
When prompts change, `pytest --flightreel-refresh` records the calls again.
"""


def test_langgraph_refunds_68460e0c(flightreel_replay):
    run = flightreel_replay("test_langgraph_refunds_68460e0c.json", app="with_langgraph.py")

    assert run.value("messages[5].content") == "Done: paid 100"

    assert run.calls("refund") == [{"amount": 100}]
