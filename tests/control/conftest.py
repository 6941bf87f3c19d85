import secrets

import pytest

from flightreel.schema.replays import ReplayRequest
from flightreel.schema.runner_api import Announcement
from flightreel.schema.runs import GraphInfo, Node, Shape
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import queue, replays, runners
from flightreel_collector.graphs import graphs
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.settings import Settings
from tests.control.shops import Project
from tests.support.model_server import ModelServer


class Control(Collector):
    """A collector without a server, and the calls that runners would make to it."""

    def connect(self, who=LOCAL_USER, *, name="shop", module="shop.graph", service=None, **facts):
        runner_id = secrets.token_hex(16)
        info = GraphInfo(name=name, module=module, service=service, shape=Shape(nodes=[Node(name="pay")]))
        said = {"name": "laptop", "app": module, "service": service, "graphs": [info], **facts}
        runners.announce(self, who, runner_id, Announcement(**said))
        return runner_id

    def recorded(self, *, name="shop", module="shop.graph", service="web", version=None):
        with self.db.write() as connection:
            graphs.remember(self, connection, service, name, module, None, version)
        return graphs.graph_id(service, name, module)

    def ask(self, who=LOCAL_USER, graph="shop", **options):
        return replays.create_replay(self, who, ReplayRequest(graph_id=graph, node="pay", **options))

    def running(self):
        runner_id = self.connect()
        self.ask()
        return queue.claim(self, LOCAL_USER, runner_id)

    def status(self, replay):
        return replays.get_replay(self, replay.id).status

    def silence(self, *tables):
        with self.db.write() as connection:
            for table in tables:
                connection.execute(table.update().values(alive_until=0))


@pytest.fixture
def control(migrated_url):
    with Control(Settings(db=migrated_url)) as collector:
        yield collector


@pytest.fixture
def second(control, migrated_url):
    """Another collector on the same database."""
    with Control(Settings(db=migrated_url)) as collector:
        yield collector


@pytest.fixture(scope="session")
def served_delivery(server_of, tmp_path_factory):
    project = Project(server_of("control"), tmp_path_factory.mktemp("delivery"), "delivery.py")
    with ModelServer(lambda _: "home") as project.model:
        project.env |= project.model.env
        project.runs = dict(enumerate(project.record(*range(6))))
        with project.runner():
            (project.graph_id,) = [graph["id"] for graph in project.graphs() if graph["name"] == "delivery"]
            yield project


@pytest.fixture
def delivery(served_delivery):
    """A LangGraph application with a runner. `runs[n]` ordered n items, and `runs[0]` failed."""
    project, source = served_delivery, served_delivery.read("delivery.py")
    ledger = project.read("ledger.txt")
    project.model.script = lambda _: "home"
    yield project
    assert project.read("ledger.txt") == ledger
    if project.read("delivery.py") != source:
        project.save(project.read("delivery.py"), source)
