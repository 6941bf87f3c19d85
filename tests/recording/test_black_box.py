"""The run whose process died is kept."""

import json
import stat

from flightreel.recording import deliver_orphans
from tests.support.processes import Server, cli
from tests.support.sink import Sink
from tests.support.waiting import until

KILLED_IN_THE_THIRD_NODE = """
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        x: int

    def first(state): return {"x": 1}
    def second(state): return {"x": 2}
    def third(state):
        if __name__ == "__main__":
            print(flightreel.run_id(), flush=True)
            die()
        return {"x": state["x"] * 10}

    flightreel.init()
    graph = StateGraph(State).add_sequence([first, second, third]).add_edge(START, "first").compile()
    if __name__ == "__main__":
        graph.invoke({"x": 0})
"""
KILLED = """
    flightreel.init()
    with step("flow", kind="graph"), step("fatal", {"x": 2}):
        print(flightreel.run_id(), flush=True)
        die()
"""
NEXT_PROCESS = "flightreel.init(); assert flightreel.flush(60)"


def status_of(server, run_id):
    return server.client.get(f"/api/v1/runs/{run_id}").json().get("status")


def test_the_next_process_delivers_a_killed_run_ready_to_replay(app, server):
    run_id = app.run(KILLED_IN_THE_THIRD_NODE, check=False, **server.env).stdout.strip()
    app.run(NEXT_PROCESS, **server.env)

    assert status_of(server, run_id) == "unfinished"
    steps = server.get(f"/runs/{run_id}/steps")["items"]
    assert [(step["name"], step["status"]) for step in steps[1:]] == [
        ("first", "ok"),
        ("second", "ok"),
        ("third", "unfinished"),
    ]
    assert server.get(f"/runs/{run_id}/steps/{steps[-1]['id']}")["state"]["input"] == {"x": 2}
    assert not app.waiting()

    options = "--from", "third", "--app", "script1.py", "--json"
    replayed = cli("replay", run_id, *options, env=server.env, cwd=app.folder, check=True)
    assert json.loads(replayed.stdout)["output"] == {"x": 20}


def test_a_running_step_shows_and_reads_unfinished_as_soon_as_flush_finds_its_process_dead(app, server):
    code = """
        flightreel.init()
        with step("flow", kind="graph"), step("slow", "question"):
            print(flightreel.run_id())
            time.sleep(600)
    """
    with app.start(code, **server.env) as process:
        run_id = process.wait_for(lambda: process.log.strip())
        until(lambda: status_of(server, run_id) == "running")
        until(
            lambda: (
                [step["status"] for step in server.get(f"/runs/{run_id}/steps")["items"]] == ["running"] * 2
            )
        )
        process.kill()

    cli("flush", env={**server.env, "FLIGHTREEL_SPOOL": str(app.spool)}, check=True)
    run = server.get(f"/runs/{run_id}")
    assert (run["status"], run["step_count"]) == ("unfinished", 2)


def test_a_server_on_the_same_machine_delivers_what_was_recorded_before_it_started(app):
    run_id = app.run(KILLED, check=False, FLIGHTREEL_ENDPOINT=f"http://localhost:{app.port}").stdout.strip()
    env = {"FLIGHTREEL_SPOOL": str(app.spool)}
    with Server(f"sqlite:///{app.folder}/db", port=app.port, env=env) as server:
        until(lambda: status_of(server, run_id) == "unfinished")


def test_runs_of_forked_workers_that_exit_abruptly_are_each_stored_once(app, sink):
    app.run("""
        flightreel.init()
        run("before")
        with step("around", kind="graph"):
            for worker in range(3):
                if os.fork() == 0:
                    run(f"worker{worker}")
                    os._exit(0)
            for _ in range(3):
                os.wait()
        assert flightreel.flush(60)
    """)
    assert sorted((steps[0].name, len(steps)) for steps in sink.runs()) == [
        ("around", 1),
        ("before", 2),
        *((f"worker{worker}", 2) for worker in range(3)),
    ]
    assert all(step.status == "ok" for steps in sink.runs() for step in steps)
    assert not app.waiting()


def test_a_surviving_child_does_not_keep_its_dead_parents_spool_locked(app, sink, monkeypatch):
    code = """
        flightreel.init()
        with step("parent", kind="graph"):
            if os.fork() == 0:
                print("forked")
                time.sleep(600)
            die()
    """
    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    with app.start(code) as process:
        process.process.wait()
        until(lambda: "forked" in process.log)
        assert deliver_orphans(app.url).remaining == 0
    assert [(step.name, step.status) for step in sink.runs()[0]] == [("parent", "unfinished")]


def test_a_living_process_keeps_its_spool(app, sink):
    code = """
        flightreel.init()
        with step("flow", kind="graph"):
            time.sleep(600)
    """
    with app.start(code) as process:
        process.wait_for(sink.runs)
        app.run(NEXT_PROCESS)
        assert len(app.waiting()) == 1
        assert "unfinished" not in sink.attributes("flightreel.status")


def test_an_open_run_sends_heartbeats(app, sink):
    code = """
        flightreel.init()
        flightreel.core.spanformat.HEARTBEAT_SECONDS = 0.1
        with step("flow", kind="graph"):
            time.sleep(600)
    """
    with app.start(code) as process:
        process.wait_for(lambda: sink.attributes("flightreel.record").count("heartbeat") >= 2)
    assert sink.attributes("flightreel.record").count("start") == 1


def test_the_spool_is_private_holds_no_secret_and_goes_only_to_its_own_endpoint(app, monkeypatch):
    secret = "sk-proj-" + "a1B2c3D4" * 6
    app.run(
        f"""
        flightreel.init(api_key="the-ingest-key")
        with contextlib.suppress(ValueError):
            state = {{"password": ["hunter2" * 100], "notes": [{{"text": "use {secret}"}}]}}
            with step("flow", state, "graph", url="https://example.com/{secret}"):
                flightreel.annotate(tags=["{secret}"], metadata={{"token": "{secret}"}})
                raise ValueError("bad key {secret}")
        """
    )
    paths = list(app.spool.rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}
    written = b"".join(path.read_bytes() for path in paths if path.is_file())
    assert b"bad key" in written
    assert not [word for word in ("the-ingest-key", "hunter2", secret) if word.encode() in written]

    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    with Sink() as other:
        assert deliver_orphans(other.url).delivered == 0
    assert deliver_orphans(app.url).remaining == 1
    with app.sink():
        assert deliver_orphans(app.url).delivered == 1


def test_a_file_that_a_crash_cut_short_or_damaged_costs_no_other_run(app, monkeypatch):
    app.run("flightreel.init(); run(); run(); run()")
    torn, damaged, _ = app.waiting()
    torn.write_bytes(torn.read_bytes()[:-5])
    damaged.write_bytes(damaged.read_bytes().replace(b'"only"', b"\xff" * 6))

    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    with app.sink() as sink:
        deliver_orphans(app.url)
    assert sorted([step.status for step in steps] for steps in sink.runs()) == [
        ["ok", "ok"],
        ["unfinished"],
        ["unfinished", "ok"],
    ]
    assert sink.attributes("flightreel.dropped") == [1]
    assert not app.waiting()


def test_a_run_is_complete_when_flush_returns(app, sink):
    code = """
        flightreel.init()
        run()
        print(flightreel.flush(60))
        os.kill(os.getpid(), signal.SIGSTOP)
    """
    process = app.start(code)
    try:
        assert process.wait_for(lambda: process.log.strip()) == "True"
        assert [step.status for step in sink.runs()[0]] == ["ok", "ok"]
    finally:
        process.kill()
