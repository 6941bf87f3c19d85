import json
import shutil

import pytest

from tests.support.model_server import ModelServer
from tests.support.processes import ROOT, cli, python


@pytest.mark.slow
def test_the_bug_reproduces_after_an_ingest_and_its_fix_is_checked(server, tmp_path):
    app = tmp_path / "helpdesk.py"
    shutil.copy(ROOT / "examples/rag/helpdesk.py", app)
    with ModelServer(lambda _: "16 weeks.") as model:
        here = {"cwd": tmp_path, "env": server.env | model.env}
        assert "IndexError" in python(app, **here).stderr
        assert "16 weeks." in python(app, "--ingest", **here).stdout
        [failed] = server.get("/runs", service="helpdesk", status="failed")["items"]
        [answered] = server.get("/runs", service="helpdesk", status="ok")["items"]

        def replay():
            return json.loads(
                cli("replay", failed["id"], "--from", "retrieve", "--app", app, "--json", **here).stdout
            )

        asked = len(model.requests)
        assert replay()["verdict"] == "reproduced" and len(model.requests) == asked
        source = app.read_text()
        app.write_text(source.replace("limit=3", "limit=4"))
        assert replay()["verdict"] == "inconclusive"

    shutil.rmtree(tmp_path / "handbook")
    app.write_text(
        source.replace(
            "    best =", '    if not state["pages"]:\n        return {"answer": "None."}\n    best ='
        )
    )
    assert replay()["verdict"] == "fixed" and not (tmp_path / "handbook").exists()

    shown = cli("show", answered["id"], "--step", "qdrant query_points", **here).stdout
    assert "Parents get 16 weeks of paid leave." in shown and "score" in shown and "1 document" in shown
