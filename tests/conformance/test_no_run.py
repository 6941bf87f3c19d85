"""The one warning for a process that calls models and records no run."""

import pytest

from tests.support.processes import python

APP = """
import json, os, sys, urllib.request
import flightreel

flightreel.init()

def answer(path="chat/completions"):
    body = {"model": "scripted", "messages": [{"role": "user", "content": "Hi."}]}
    url = f"{os.environ['OPENAI_BASE_URL']}/{path}"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request).read()
"""
ADVICE = "@flightreel.graph above the function that runs your agent, such as answer at app.py:7."


@pytest.mark.parametrize(
    ("main", "warnings"),
    [
        ("answer(); answer()", 1),
        ("[answer() for _ in range(25)]; os._exit(0)", 1),
        ("answer(); flightreel.graph(answer)()", 0),
        ("answer('orders')", 0),
    ],
    ids=["at exit", "in a server", "after a warm-up", "no model"],
)
def test_it_is_said_once_with_the_line_to_add(main, warnings, model, tmp_path):
    model.script = lambda _: "Hello."
    (tmp_path / "app.py").write_text(APP + main)
    said = python("app.py", cwd=tmp_path, env={"FLIGHTREEL_DISABLED": ""}, check=True).stderr

    assert (said.count("has recorded no run"), said.count(ADVICE)) == (warnings, warnings)
