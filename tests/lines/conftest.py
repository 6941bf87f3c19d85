import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.processes import Runner, Server, python


@pytest.fixture(scope="package")
def billing(tmp_path_factory):
    """Its own server, so that no other runner has the graph."""
    folder = tmp_path_factory.mktemp("billing")
    source = Path(shutil.copy(Path(__file__).with_name("billing.py"), folder))
    with Server(f"sqlite:///{folder}/flightreel.db") as server:
        python("billing.py", env=server.env, cwd=folder, check=True)
        failed, priced = (run["id"] for run in server.get("/runs")["items"])
        with Runner(server, "billing.py", cwd=folder):
            yield SimpleNamespace(server=server, folder=folder, source=source, failed=failed, priced=priced)
