import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from flightreel_collector.collector import Collector
from flightreel_collector.commands.database import db
from flightreel_collector.settings import Settings
from flightreel_web.commands import serve
from tests.storage.spans import found, store_run
from tests.support.waiting import free_port


def refusal(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)))
    assert result.exit_code == 2, (result.output, result.exception)
    return result.output.strip()


def test_a_port_in_use_is_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refusal(serve, "--port", port, "--db", f"sqlite:///{tmp_path}/a.db")
    assert said == f"Error: Port {port} is in use: stop what is on it, or choose another with --port."


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("runs.db", "not a URL"),
        ("mysql://u:hunter2@127.0.0.1/x", "cannot store runs in mysql"),
        ("sqlite://", "needs a file"),
        ("sqlite:///{folder}", "Cannot open the database"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
        ("postgresql://u:hunter2@127.0.0.1:{port}/x", "start it, or correct --db"),
        ("postgresql://u:hunter2@127.0.0.1:{port}/x?colour=red", "invalid connection option"),
    ],
)
def test_a_bad_database_is_one_sentence_without_its_password(tmp_path, url, cause):
    (tmp_path / "notes.txt").write_text("not a database " * 100)
    said = refusal(serve, "--port", 0, "--db", url.format(folder=tmp_path, port=free_port()))
    assert cause in said
    assert "hunter2" not in said
    assert "\n" not in said


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("CREATE TABLE runs (theirs)", "another program's table 'runs'"),
        ("CREATE TABLE flightreel_version AS SELECT '9999' AS version_num", "A newer flightreel"),
    ],
)
def test_a_database_that_is_not_ours_to_change_is_refused(tmp_path, sql, cause):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute(sql)
    assert cause in refusal(serve, "--port", 0, "--db", f"sqlite:///{tmp_path}/a.db")


@pytest.mark.parametrize(
    "option", ["--retention-age=30", "--retention-age=0d", "--retention-size=9", "--public-url=x"]
)
def test_a_value_without_its_unit_or_scheme_is_refused_with_an_example(option):
    assert "such as" in refusal(serve, option)


def test_a_missing_server_extra_is_one_sentence():
    without = "import sys; sys.modules['uvicorn'] = None; from flightreel.cli import main; main(['serve'])"
    result = subprocess.run([sys.executable, "-c", without], capture_output=True, text=True)
    assert (
        result.stderr
        == "Error: `flightreel serve` needs uvicorn: install flightreel with its [server] extra.\n"
    )


def test_a_backup_of_a_database_in_use_can_be_served(tmp_path):
    url, copy = f"sqlite:///{tmp_path}/live.db", tmp_path / "copy.db"
    with Collector(Settings(db=url)) as live:
        run_id = store_run(live, "keep me")
        assert CliRunner().invoke(db, ["backup", str(copy), "--db", url]).exit_code == 0
        assert "exists" in refusal(db, "backup", copy, "--db", url)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    with Collector(Settings(db=f"sqlite:///{copy}")) as restored:
        assert found(restored, q="keep") == [run_id]


def test_a_backup_of_a_mistyped_path_is_refused(tmp_path):
    assert "no database at" in refusal(
        db, "backup", tmp_path / "copy.db", "--db", f"sqlite:///{tmp_path}/x.db"
    )
    assert list(tmp_path.iterdir()) == []


def test_distributing_without_citus_says_what_is_missing(postgres):
    assert "CREATE EXTENSION citus" in refusal(db, "distribute", "--db", postgres.new_database())
