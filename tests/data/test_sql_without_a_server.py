"""Django, SQLAlchemy and pgvector in real processes, after the server has gone."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.data import programs
from tests.support.postgres import Postgres
from tests.support.processes import cli, python

PGVECTOR = Path(os.environ.get("FLIGHTREEL_TEST_PGVECTOR", "/var/tmp/flightreel-pgvector"), "bin")


@pytest.mark.slow
@pytest.mark.skipif(not PGVECTOR.exists(), reason="Postgres with pgvector is not installed: see .ci/run")
def test_a_replay_and_its_exported_test_need_no_database(server, tmp_path):
    shutil.copy(Path(__file__).with_name("shop_app.py"), tmp_path)
    database, file = Postgres(programs=PGVECTOR), tmp_path / "shop.db"
    here = {"cwd": tmp_path, "env": server.env | {"SHOP_PORT": str(database.port), "SHOP_FILE": str(file)}}
    try:
        programs.stock("postgresql", database.url)
        programs.stock("sqlite", file)
        seen = python("shop_app.py", **here, check=True).stdout.strip()
    finally:
        database.close()
    file.unlink()
    [run] = server.get("/runs", service="shop_app")["items"]

    done = cli("replay", run["id"], "--from", "desk", "--app", "shop_app.py", "--json", **here)
    assert done.stdout, done.stderr
    replay = json.loads(done.stdout)
    assert (replay["output"], replay["caveats"]) == (seen, []), replay["error"]
    assert "Decimal('4.50')" in seen and "[0.0, 1.0]" in seen

    exported = cli("export", replay["id"], "--pytest", "-o", ".", "--app", "shop_app.py", **here)
    assert exported.returncode == 0, exported.stderr
    tested = python("-m", "pytest", "-q", **here)
    assert "1 passed" in tested.stdout, tested.stdout
