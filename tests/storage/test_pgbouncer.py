import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.services import retention, runs
from flightreel_collector.settings import Settings
from tests.storage.spans import Trace, found, send
from tests.support.waiting import free_port, until


@pytest.fixture
def pooled_url(postgres):
    """Two server connections, handed to a different client after every transaction."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        pytest.skip("PgBouncer is not installed: pgbouncer was not found")
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    config = postgres.folder / f"{name}.ini"
    config.write_text(
        f"[databases]\nreel = host=127.0.0.1 port={postgres.port} dbname={name} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    url = f"postgresql://postgres@127.0.0.1:{port}/reel"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([program, "-q", config], user="nobody" if os.geteuid() == 0 else None) as pooler:
        try:
            until(answers)
            yield url
        finally:
            pooler.kill()


def test_storing_searching_and_deleting_work_through_pgbouncer(pooled_url):
    def use(number):
        trace = Trace()
        root = trace.step("support")
        for _ in range(3):
            send(collector, trace.step("node", root, input=f"order {number}"))
        send(collector, root)
        assert found(collector, q=f'"order {number}"') == [trace.id]
        assert len(runs.get_steps(collector, trace.id, [root.span_id.hex()])) == 1
        return retention.delete_run(collector, trace.id)

    with Collector(Settings(db=pooled_url)) as collector, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(use, range(12))) == [1] * 12
