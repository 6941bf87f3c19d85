import ast

import pytest

from flightreel.runner.scripts import Script, without_work
from tests.control.shops import Project
from tests.support.processes import Server
from tests.support.waiting import until

UNGUARDED = """
import time
import flightreel.fence

flightreel.init(debug=True)

@flightreel.node
def greet(name):
    return f"{WORD} {name}"

@flightreel.graph
def greeter(name):
    return greet(name)

WORD = "hello".upper()
with flightreel.fence.passing(), open("started.txt", "a") as log:
    log.write("once")
time.sleep(600)
"""


@pytest.fixture
def shop(server, tmp_path):
    project = Project(server, tmp_path)
    project.record(1)
    (project.folder / "ledger.txt").unlink()
    return project


def stop_at(shop, node, **options):
    return shop.server.post("/breakpoints", {"node": node, "graph_id": shop.graphs()[0]["id"], **options})


def debugged(shop, *orders):
    return shop.start("shop.py", *orders, SHOP_DEBUG="1")


def next_pause(shop, application):
    def own():
        runs = {run["id"] for run in shop.server.get("/runs", service=shop.service)["items"]}
        return [pause for pause in shop.server.get("/pauses")["items"] if pause["run_id"] in runs]

    return application.wait_for(own)[0]


def output(application):
    assert application.process.wait(90) == 0, application.log
    return application.log


def test_only_matching_runs_wait_up_to_the_hit_limit_and_an_edit_is_signed(shop):
    stop_at(shop, "quote", condition="paid > `100`", hit_limit=1)
    with debugged(shop, 50, 200, 300) as application:
        pause = next_pause(shop, application)
        assert pause["value"]["paid"] == 200
        shop.decide(pause, "step", value={"paid": 150, "trouble": ""})
        stepped = next_pause(shop, application)
        assert (stepped["name"], stepped["value"]) == ("pay", {"amount": 150})
        shop.decide(stepped, "continue")
        output(application)
    assert shop.read("ledger.txt") == "50\n150\n300\n"
    steps = shop.server.get(f"/runs/{pause['run_id']}/steps")["items"]
    (edited,) = [step for step in steps if step["edited"]]
    detail = shop.server.get(f"/runs/{pause['run_id']}/steps/{edited['id']}")
    assert (edited["name"], detail["attributes"]["flightreel.edited_by"]) == ("quote", "local")


def test_a_gate_runs_its_tool_only_when_approved(shop):
    stop_at(shop, "refund", gate=True)
    with debugged(shop, 10, 20) as application:
        shop.decide(next_pause(shop, application), "reject")
        shop.decide(next_pause(shop, application), "continue")
        assert "refund was rejected" in output(application)
    assert shop.read("ledger.txt") == "20\n"


def test_at_the_time_out_a_breakpoint_continues_and_a_gate_rejects(shop):
    stop_at(shop, "quote", timeout=0.2)
    stop_at(shop, "refund", gate=True, timeout=0.2, condition="amount > `10`")
    with debugged(shop, 10, 20) as application:
        assert "refund was rejected" in output(application)
    assert shop.read("ledger.txt") == "10\n"


def test_without_debug_an_application_takes_no_command(shop):
    gate = stop_at(shop, "refund", gate=True, timeout=0.2)
    shop.record(10)
    assert shop.read("ledger.txt") == "10\n"
    assert [
        point["hits"] for point in shop.server.get("/breakpoints")["items"] if point["id"] == gate["id"]
    ] == [0]


def test_a_gate_rejects_when_the_collector_is_lost(tmp_path):
    with Server(f"sqlite:///{tmp_path}/lost.db") as server:
        shop = Project(server, tmp_path)
        server.post("/breakpoints", {"node": "refund", "gate": True, "timeout": 3600})
        with debugged(shop, 10) as application:
            next_pause(shop, application)
            server.kill()
            application.wait_for(lambda: "refund was rejected" in application.log)
    assert shop.read("ledger.txt") == ""


def test_a_script_announces_its_graph_and_gets_a_runner_without_running_twice(server, tmp_path):
    project = Project(server, tmp_path)
    (tmp_path / "greeter.py").write_text(UNGUARDED)
    with project.start("greeter.py") as application:
        (graph,) = application.wait_for(lambda: [graph for graph in project.graphs() if graph["runners"]])
        replay = project.ended(server.post("/replays", {"graph_id": graph["id"], "input": {"name": "Ann"}}))
        assert replay["output"] == "HELLO Ann"
        application.process.kill()
        until(lambda: not project.graphs()[0]["runners"])
    assert project.read("started.txt") == "once"


def test_a_scripts_work_after_its_graph_is_left_out(tmp_path):
    kept = "import app\nload_settings()\ngraph = build(lambda: LIMIT)\n"
    work = "question = input()\nanswer = graph.invoke(question)\nwhile True:\n    LIMIT = serve()\n"
    (tmp_path / "main.py").write_text(f"{kept}{work}LIMIT = half(MAXIMUM)\nMAXIMUM = 8\n")
    tree = without_work(Script(str(tmp_path / "main.py"), ["graph"], calls_init=False))
    assert ast.unparse(tree) == f"{kept}LIMIT = half(MAXIMUM)\nMAXIMUM = 8"
