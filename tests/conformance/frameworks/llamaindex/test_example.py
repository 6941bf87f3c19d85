import pytest

from tests.conformance.test_processes import record_replay_try_and_export


@pytest.mark.timeout(600)
def test_the_example_is_recorded_replayed_tried_and_exported(server, model, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", model.url)
    record_replay_try_and_export("with_llamaindex.py", server, model, tmp_path)
