import json
import shutil

import pytest

from tests.support.model_server import ModelServer
from tests.support.processes import ROOT, cli, python

SQL = "SELECT customer, sum(amount) AS spent FROM orders GROUP BY customer"


@pytest.mark.slow
def test_the_bug_reproduces_after_its_data_has_changed_and_its_fix_is_checked(server, tmp_path):
    app = tmp_path / "analyst.py"
    shutil.copy(ROOT / "examples/text_to_sql/analyst.py", app)
    with ModelServer(lambda _: SQL) as model:
        here = {
            "cwd": tmp_path,
            "env": server.env | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "scripted"},
        }
        assert "TypeError" in python(app, **here).stderr
        assert "Cai spent 15.00" in python(app, "--settle", **here).stdout
    [run] = server.get("/runs", service="analyst", status="failed")["items"]

    def replay():
        return json.loads(
            cli("replay", run["id"], "--from", "write_sql", "--app", app, "--json", **here).stdout
        )

    assert "NoneType.__format__" in replay()["error"]
    (tmp_path / "shop.db").unlink()
    app.write_text(app.read_text().replace("{amount:.2f}", "{amount or 0:.2f}"))
    assert replay()["output"]["answer"].endswith("Cai spent 0.00") and not (tmp_path / "shop.db").exists()

    shown = cli("show", run["id"], "--step", "sql SELECT#2", **here).stdout.splitlines()
    assert SQL in shown and shown[-1] == "3 rows"
    assert [line.split() for line in shown[-5:-1]] == [
        ["customer", "spent"],
        ["Ada", "40.0"],
        ["Ben", "25.0"],
        ["Cai", "NULL"],
    ]
