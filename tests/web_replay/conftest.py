import pytest

from tests.support.processes import Runner, Server, python
from tests.web_replay.desk import CLAIMS, Desk


@pytest.fixture(scope="package")
def running_desk(tmp_path_factory):
    """Its own server, since the inbox and the list of graphs show everyone's."""
    folder = tmp_path_factory.mktemp("desk")
    with Server(f"sqlite:///{folder}/flightreel.db") as server:
        desk = Desk(server, folder)
        python("refunds.py", *CLAIMS, env=server.env, cwd=folder, check=True)
        with Runner(server, "refunds.py", cwd=folder):
            yield desk


@pytest.fixture
def desk(running_desk):
    running_desk.ledger.write_text("")
    yield running_desk
    # The runner beside a live application is killed with it, and would stay listed until its lease ends.
    for runner in running_desk.server.get("/runners")["items"]:
        if runner["app"] != "refunds.py":
            running_desk.server.client.delete(f"/api/v1/runner/runners/{runner['id']}").raise_for_status()
    for pause in running_desk.server.get("/pauses")["items"]:
        running_desk.server.client.post(f"/api/v1/pauses/{pause['id']}", json={"action": "stop"})
    for point in running_desk.server.get("/breakpoints")["items"]:
        running_desk.server.client.delete(f"/api/v1/breakpoints/{point['id']}")
