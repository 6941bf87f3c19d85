"""Settings, sampling and labels."""

import subprocess

import pytest

import flightreel
from tests.support.processes import python

SHOW = (
    "from flightreel.core import settings; print(settings.current().service, settings.current().code_version)"
)


def test_sampling_keeps_every_run_that_failed_died_or_had_a_side_effect(app, sink):
    code = """
        flightreel.init(sample_rate=0)
        with step("plain", kind="graph"), step("lookup", kind="tool", **{"flightreel.read_only": True}):
            flightreel.flush(60)
        with step("recovered", kind="graph"), contextlib.suppress(KeyError), step("flaky"):
            raise KeyError
        with step("refunded", kind="graph"), step("refund", kind="tool"):
            pass
        with step("died", kind="graph"):
            die()
    """
    app.run(code, check=False)
    app.run("flightreel.init(); flightreel.flush(60)")
    assert [(steps[0].name, len(steps)) for steps in sink.runs()] == [
        ("recovered", 2),
        ("refunded", 2),
        ("died", 1),
    ]
    assert not app.waiting()


def test_sampling_keeps_about_its_share_of_whole_runs(app, sink):
    app.run(
        "flightreel.init(); [run() for _ in range(400)]; flightreel.flush(60)", FLIGHTREEL_SAMPLE_RATE="0.25"
    )
    assert 40 < len(sink.runs()) < 170
    assert {len(steps) for steps in sink.runs()} == {2}


def test_a_sample_rate_out_of_range_is_refused():
    with pytest.raises(ValueError, match="sample_rate must be from 0 to 1"):
        flightreel.init(sample_rate=25)


def test_labels_add_up_on_the_run_and_a_failed_runs_url_is_logged(app, server):
    code = """
        flightreel.init(service="shop", environment="staging", code_version="v7")
        flightreel.annotate(user_id="nobody")
        assert flightreel.run_url() is None
        with contextlib.suppress(KeyError), step("flow", kind="graph"):
            flightreel.annotate(tags=["beta"], metadata={"plan": "free", "region": "eu"})
            with step("node"):
                flightreel.annotate(user_id=42, tags="vip", metadata={"plan": "pro"})
                print(flightreel.run_url())
                raise KeyError("order")
        flightreel.flush(60)
    """
    done = app.run(code, **server.env)
    url = done.stdout.strip()
    assert done.stderr == f"The run of flow failed: {url}\n"
    run_id = url.removeprefix(f"{server.url}/runs/")
    run = server.get(f"/runs/{run_id}")
    assert (run["user_id"], run["tags"]) == ("42", ["beta", "vip"])
    assert (run["service"], run["environment"], run["code_version"]) == ("shop", "staging", "v7")
    root = server.get(f"/runs/{run_id}/steps")["items"][0]
    attributes = server.get(f"/runs/{run_id}/steps/{root['id']}")["attributes"]
    assert attributes["flightreel.metadata"] == {"plan": "pro", "region": "eu"}


def test_a_second_init_keeps_the_first_ones_settings(app, sink):
    app.run("""
        flightreel.init(service="shop", redact=["badge"])
        flightreel.init()
        run(input={"badge": "B-1234567"})
        flightreel.flush(60)
    """)
    assert [len(steps) for steps in sink.runs()] == [2]
    assert sink.resources[0]["service.name"] == "shop"
    assert b"B-1234567" not in sink.received


def test_disabled_writes_sends_and_starts_nothing(app, sink):
    code = "flightreel.init(); run(); assert flightreel.flush(); assert threading.active_count() == 1"
    app.run(code, FLIGHTREEL_DISABLED="1")
    assert not sink.headers
    assert not app.spool.exists()


def test_an_endpoint_without_a_scheme_is_named_and_stops_nothing(app):
    done = app.run("flightreel.init(); run()", FLIGHTREEL_ENDPOINT=f"127.0.0.1:{app.port}")
    assert "FLIGHTREEL_ENDPOINT must start with http://" in done.stderr


def test_the_otlp_url_serves_as_the_endpoint(app, server):
    code = "flightreel.init(); run(); assert flightreel.flush(60)"
    app.run(code, FLIGHTREEL_ENDPOINT=f"{server.url}/v1/traces/")


def test_a_replay_process_records_only_its_replay_and_ignores_the_applications_endpoint(app, sink):
    app.run(f"""
        from flightreel.recording import replaying
        from flightreel.bootstrap import prepare_replay_process
        prepare_replay_process({sink.url!r}, None)
        flightreel.init(endpoint="http://127.0.0.1:{app.port}/elsewhere", service="shop", sample_rate=0)
        run("at import")
        with replaying("ab" * 16, attributes={{"flightreel.replay.id": "r1"}}, service=None):
            run("replayed")
            run("stray")
        assert flightreel.flush(60)
    """)
    [steps] = sink.runs()
    assert [step.name for step in steps] == ["replayed", "only", "stray", "only"]
    assert (steps[0].run_id, steps[0].attributes["flightreel.replay.id"]) == ("ab" * 16, "r1")
    assert steps[2].parent_id == steps[0].id
    assert sink.resources[0]["service.name"] == "shop"


def test_service_and_code_version_come_from_the_project_wherever_it_is_started(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=project, check=True, capture_output=True, text=True).stdout

    project = tmp_path / "checkout"
    (project / "src").mkdir(parents=True)
    (project / "pyproject.toml").write_bytes(b'\xef\xbb\xbf[project]\r\nname = "shop"\r\n')
    (project / "src" / "main.py").write_text(SHOW)
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    expected = f"shop {git('rev-parse', 'HEAD')[:12]}\n"

    assert python(project / "src" / "main.py", cwd=tmp_path).stdout == expected
    (project / "src" / "agent.py").write_text("import flightreel; flightreel.init()")
    launched = python(
        "-c",
        f"import agent; {SHOW}",
        cwd=tmp_path,
        env={"PYTHONPATH": str(project / "src"), "FLIGHTREEL_DISABLED": "1"},
    )
    assert launched.stdout == expected
    git("worktree", "add", "../linked")
    git("pack-refs", "--all")
    assert python("-c", SHOW, cwd=tmp_path / "linked" / "src").stdout == expected


def test_a_secret_that_its_neighbour_or_the_environment_gives_away_stays_in_the_process(app, sink):
    code = """
        os.environ["SEARCH_API_KEY"] = key = "7c1f" * 8
        flightreel.init()
        field = {"name": "password", "value": "tiger"}
        run(input={"field": field, "fields": [field], "command": ["db", "--password", "tiger"], "note": key})
        assert flightreel.flush(60)
    """
    app.run(code)
    assert b"--password" in sink.received
    assert b"tiger" not in sink.received and b"7c1f" * 8 not in sink.received
