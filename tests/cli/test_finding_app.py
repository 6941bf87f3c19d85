"""Commands find the application by themselves, in the layouts that services really have."""

import json
import textwrap
import uuid

import pytest

from flightreel.core import project_settings
from flightreel.core.errors import AppError
from flightreel.engine import finding
from tests.cli.project import Project
from tests.support.processes import Process

NODES = """
    import os
    from typing import TypedDict

    CURRENCY = os.environ["CURRENCY"]

    class Order(TypedDict, total=False):
        item: str
        price: str

    class Prices:
        def __init__(self):
            self.pipe = os.fdopen(os.pipe()[0])

        def of(self, item):
            return f"{len(item)} {CURRENCY}"

    def tidy(state):
        return {"item": state["item"].strip()}

    def quote(state, config):
        return {"price": config["configurable"]["prices"].of(state["item"])}
"""
BUILD = """
    from langgraph.graph import START, StateGraph
    from shop.nodes import Order, quote, tidy

    def build(checkpointer, title):
        builder = StateGraph(Order).add_sequence([tidy, quote]).add_edge(START, "tidy")
        return builder.compile(checkpointer=checkpointer, name=title)
"""
SERVICE = """
    from contextlib import asynccontextmanager
    from fastapi import FastAPI
    from shop.building import build
    from shop.nodes import Prices

    @asynccontextmanager
    async def lifespan(app):
        app.state.graph = build(None, "at_start")
        yield

    app = FastAPI(lifespan=lifespan)

    def graph_for_request():
        return build(None, "per_request")

    @app.get("/")
    async def ask(item: str):
        for graph in (app.state.graph, graph_for_request()):
            await graph.ainvoke({"item": item}, {"configurable": {"prices": Prices()}})
"""
LAUNCHER = """
    import flightreel
    from dotenv import load_dotenv

    def glue(config, context):
        from shop.nodes import Prices
        return {"prices": Prices()}

    if __name__ == "__main__":
        load_dotenv()
        flightreel.init(replay_context=glue)
        from fastapi.testclient import TestClient
        from shop.service import app

        with TestClient(app) as client:
            client.get("/?item=tea").raise_for_status()
        flightreel.flush(60)
"""


@pytest.fixture
def project(server, tmp_path):
    return Project(tmp_path, server)


@pytest.fixture
def service(project):
    shop = {"__init__": "", "nodes": NODES, "building": BUILD, "service": SERVICE}
    project.write({f"src/shop/{name}.py": text for name, text in shop.items()})
    project.write({"src/launch.py": LAUNCHER, ".env": "CURRENCY=EUR\n"})
    return project


@pytest.mark.slow
def test_graphs_of_a_lifespan_and_of_a_request_replay_with_no_app(service):
    runs = service.record("src/launch.py")
    assert service.verdict(runs["at_start"], "quote", below="src/shop") == "reproduced"

    with Process("-m", "flightreel", "runner", cwd=service.folder, env=service.server.env) as runner:
        runner.wait_for(lambda: "Waiting for replays" in runner.log)
        assert "at_start, per_request" in runner.log
        assert service.verdict(runs["per_request"], "quote") == "reproduced"
        runner.wait_for(lambda: "/runs/" in runner.log)


def test_doctor_gives_the_glue_that_makes_a_node_reproduce(project):
    agent = """
        import flightreel
        from shop.building import build
        from shop.nodes import Prices

        graph = build(None, "shop")
        flightreel.init()

        if __name__ == "__main__":
            graph.invoke({"item": " tea"}, {"configurable": {"prices": Prices()}})
            flightreel.flush(60)
    """
    project.write({"lib/shop/nodes.py": NODES, "lib/shop/building.py": BUILD, "bin/agent.py": agent})
    project.write({"pyproject.toml": '[tool.flightreel]\npaths = ["lib"]\nenv_file = "local.env"\n'})
    project.write({"local.env": "\ufeffCURRENCY=EUR\r\n"})
    project.record("bin/agent.py", PYTHONPATH="lib", CURRENCY="EUR")

    before = project.cli("doctor")
    assert before.returncode == 1, before.stdout + before.stderr
    assert "ok    node tidy: reproduced" in before.stdout and "FAIL  node quote" in before.stdout
    assert '"prices": ...,  # a live Prices' in before.stdout

    glue = before.stdout[before.stdout.index("replay_context=lambda") : before.stdout.rindex("}") + 1]
    file = project.folder / "bin/agent.py"
    file.write_text(file.read_text().replace("init()", f"init({glue.replace('...', 'Prices()')})"))
    after = project.cli("doctor", "--json")
    assert after.returncode == 0, after.stdout + after.stderr
    found = {check["subject"]: check["finding"] for check in json.loads(after.stdout)["checks"]}
    assert found["APP"] == "bin/agent.py" and found["node quote"] == "reproduced"
    assert {"collector", "key", "spool", "fence", "libraries"} <= found.keys()


def test_doctor_asks_for_an_instance_that_has_a_client_made_in_an_earlier_run(project):
    agent = """
        import threading, flightreel

        class Desk:
            def __init__(self):
                self.locks = {}

            @flightreel.graph
            def answer(self, user):
                return self.locks.setdefault(user, threading.Lock()).locked()

        def desk_of(user):
            desk.locks[user] = threading.Lock()
            return desk

        desk = Desk()
        flightreel.init()

        if __name__ == "__main__":
            desk_of("kim").answer("kim")
            flightreel.flush(60)
    """
    project.write({"agent.py": agent})
    project.record("agent.py")

    said = project.cli("doctor").stdout
    assert '"self": ...,  # an instance that has locks.kim' in said
    glue = said[said.index("replay_context=lambda") : said.rindex("}") + 1]
    filled = glue.replace("...", "desk_of(context['user'])")
    file = project.folder / "agent.py"
    file.write_text(file.read_text().replace("init()", f"init({filled})"))
    assert project.cli("doctor").returncode == 0


@pytest.mark.slow
def test_django_is_set_up_as_manage_py_would(project):
    project.write(
        {
            "manage.py": """
                import os, sys
                if __name__ == "__main__":
                    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_settings")
                    from django.core.management import execute_from_command_line
                    execute_from_command_line(sys.argv)
            """,
            "site_settings.py": 'INSTALLED_APPS = ["desk"]\nGREETING = "Hello"\n',
            "desk/__init__.py": "",
            "desk/apps.py": """
                import flightreel
                from django.apps import AppConfig

                class Desk(AppConfig):
                    name = "desk"

                    def ready(self):
                        flightreel.init(read_only=["look_up"])
            """,
            "desk/models.py": "from django.db import models\nclass Ticket(models.Model): pass\n",
            "desk/agent.py": """
                import flightreel
                from django.conf import settings
                from desk.models import Ticket

                @flightreel.graph
                def greet(name):
                    return f"{settings.GREETING} {name}, {Ticket.__name__}"
            """,
        }
    )
    work = "import flightreel; from desk.agent import greet; greet('Ada'); flightreel.flush(60)"
    run = project.record("manage.py", "shell", "-c", work)["greet"]
    assert project.verdict(run, "greet") == "reproduced"
    assert project.verdict(run, "greet", "--app", "desk.agent") == "reproduced"


def test_a_notebook_s_run_replays_once_its_code_is_a_module(project):
    cells = """
        import flightreel
        from dataclasses import dataclass

        flightreel.init()

        @dataclass
        class Question:
            text: str

        @flightreel.graph
        def shout(question):
            return Question(question.text.upper())

        if __name__ == "__main__":
            shout(Question("why?"))
            flightreel.flush(60)
    """
    run = project.record("-c", textwrap.dedent(cells))["shout"]
    lost = project.cli("doctor", run)
    assert lost.returncode == 1 and "notebook must first be saved as a module" in lost.stdout

    launcher = 'if __name__ == "__main__":\n    import uvicorn\n    uvicorn.run("cells:app")\n'
    project.write({"cells.py": cells, "launch.py": launcher})
    project.write({"pyproject.toml": '[tool.flightreel]\napp = "launch.py"\n'})
    assert project.verdict(run, "shout") == "reproduced"


@pytest.mark.slow
def test_unnamed_graphs_are_told_apart_and_survive_a_renaming(project):
    teams = """
        import flightreel
        from langgraph.graph import START, StateGraph

        flightreel.init()

        def team(word):
            builder = StateGraph(dict).add_node("say", lambda state: {"said": word})
            return builder.add_edge(START, "say").compile()

        billing, shipping = team("paid"), team("sent")
        lone = StateGraph(dict).add_node("wait", lambda state: state).add_edge(START, "wait").compile()

        if __name__ == "__main__":
            for graph in (billing, shipping, lone):
                graph.invoke({})
            flightreel.flush(60)
    """
    project.write({"teams.py": teams})
    runs = project.record("teams.py")
    assert runs.keys() == {"teams:billing", "teams:shipping", "teams:lone"}
    assert len({project.server.get(f"/runs/{run}")["graph_id"] for run in runs.values()}) == 3

    (project.folder / "teams.py").write_text(textwrap.dedent(teams).replace("lone", "single"))
    with Process("-m", "flightreel", "runner", cwd=project.folder, env=project.server.env) as runner:
        runner.wait_for(lambda: "Waiting for replays" in runner.log)
        assert project.verdict(runs["teams:shipping"], "say") == "reproduced"
        assert project.verdict(runs["teams:lone"], "wait") == "reproduced"
        runner.wait_for(lambda: runner.log.count("/runs/") == 2)


@pytest.mark.parametrize("named", ["antigravity", "../outside.py", "a,b", "--help", "x" * 5000, "", "a\0.py"])
def test_a_recording_leads_only_to_the_project_s_own_files(tmp_path, monkeypatch, named):
    for file in ("outside.py", "project/pyproject.toml", "project/agent.py"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    monkeypatch.chdir(tmp_path / "project")
    assert (finding.module_targets("agent"), finding.module_targets(named)) == (["agent"], [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [("ap = 'x'", "not 'ap'"), ("paths = [1]", "`paths`.*must be text"), ("app = ", "Cannot read")],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, monkeypatch, line, cause):
    (tmp_path / "pyproject.toml").write_text(f"[tool.flightreel]\n{line}\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AppError, match=cause):
        project_settings.read()


@pytest.mark.parametrize(("said", "shown"), [({}, "0.1.0 or older"), ({"version": "9.4.1"}, "9.4.1")])
def test_a_runner_of_another_release_is_told_so(server, said, shown):
    path = f"/api/v1/runner/runners/{uuid.uuid4().hex}"
    answer = server.client.put(path, json={"name": "laptop", "app": "shop"} | said)
    assert answer.status_code == 409
    assert f"flightreel {shown}, and the collector has {server.get('/me')['version']}" in answer.text
