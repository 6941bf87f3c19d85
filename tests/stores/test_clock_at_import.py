import pytest

from tests.stores.apps import App
from tests.support.model_server import ModelServer
from tests.support.processes import Runner

SOURCE = """
import datetime, os, requests, flightreel

flightreel.init()
PROMPT = f"It is {datetime.datetime.now():%Y-%m-%d %H:%M:%S.%f}."

@flightreel.graph
def reply(text: str):
    asked = {"model": "m", "messages": [{"role": "user", "content": PROMPT + text}]}
    requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=asked)
    return PROMPT
"""
# The process starts some days ago, and the run comes two days into its life.
EARLIER = """
import sys, time, time_machine
time_machine.escape_hatch = None
clock = time_machine.travel(time.time() - int(sys.argv[1]) * 86400).start()
import app, flightreel
clock.shift(2 * 86400)
app.reply("Hi")
flightreel.flush(60)
"""


@pytest.mark.slow
def test_a_prompt_gets_the_time_at_which_the_recorded_process_imported_it(server, tmp_path):
    with ModelServer(lambda _: "Hello") as model:
        app = App(server, tmp_path, SOURCE, **model.env)
        runs = [app.record("-c", EARLIER, days) for days in (5, 9)]
        replays = [app.replay(run, "reply") for run in runs]
        with Runner(server, "app.py", env=app.env, cwd=tmp_path):
            replays += [app.replay(run, "reply", app=()) for run in runs]

        assert [each["verdict"] for each in replays] == ["reproduced"] * 4
        assert len(model.requests) == 2

    for replayed in replays[:2]:
        app.export(replayed)
    assert "2 passed" in app.python("-m", "pytest", "-q", "tests").stdout
    (tmp_path / "conftest.py").write_text("import app")
    assert "2 passed" in app.python("-m", "pytest", "-q", "tests").stdout
