import os
import subprocess
import sys
from pathlib import Path

import pytest

from flightreel_collector.access import identity
from flightreel_collector.collector import Collector
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from tests.access.team import new_key
from tests.deploy.site import table
from tests.storage.spans import Trace, found, send, store_run


@pytest.mark.parametrize("database", ["SQLite", "Postgres"])
def test_the_documented_commands_restore_runs_search_and_keys(database, request, tmp_path):
    programs = [Path(sys.executable).parent, os.environ["PATH"]]
    if database == "SQLite":
        old, new, scheme = f"sqlite:///{tmp_path}/old.db", f"{tmp_path}/new.db", "sqlite:///"
    else:
        postgres = request.getfixturevalue("postgres")
        old, new, scheme = postgres.new_database(), postgres.new_database(), ""
        programs.insert(0, postgres.bin)
    env = os.environ | {"FLIGHTREEL_DB": old, "NEW": new, "PATH": os.pathsep.join(map(str, programs))}
    back_up, restore = next(
        row[1:] for row in table("deployment", "Backup and restore") if row[0] == database
    )
    trace = Trace()
    root = trace.step("support", input="送到办公室")
    node = trace.step("node", root, input="deliver to the office")

    with Collector(Settings(db=old)) as live:
        send(live, node)
        key = new_key(live, "ingest").key
        subprocess.run(back_up, shell=True, cwd=tmp_path, env=env, check=True)
        store_run(live, "too late for the office")
    subprocess.run(restore, shell=True, cwd=tmp_path, env=env, check=True)

    with Collector(Settings(db=scheme + new)) as restored:
        assert found(restored, q="office") == [trace.id]
        assert runs.get_step(restored, trace.id, node.span_id.hex()).state.input == "deliver to the office"
        assert identity.look_up(restored, identity.key_in(f"Bearer {key}")).role == "ingest"
        send(restored, root)
        later = store_run(restored, "办公室")
        assert found(restored, q="办公室") == [later, trace.id]
