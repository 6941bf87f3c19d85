"""What an exported test asserts, warns of, and says when it fails."""

from datetime import UTC, datetime

import pytest

from flightreel.schema.replays import Replay
from flightreel.testing import running
from flightreel.testing.exporting import export_test
from flightreel.testing.result import Replayed
from tests.plain.harness import record, replay

LETTERS = """
    OPENING = "Thank you for your order. " * 8

    @flightreel.tool(read_only=True)
    def file_away(text):
        return "filed"

    @flightreel.node
    def rate(name):
        return {"Ann": 5}[name]

    @flightreel.node
    def write(name):
        try:
            stars = rate(name)
        except KeyError:
            stars = 5
        letter = f"{OPENING}We owe you 100 euros, {name}. {stars} stars. {OPENING}"
        file_away(letter)
        return letter

    desk = flightreel.graph(name="desk")(lambda name: write(name))
"""


def exported(good):
    now = datetime.now(UTC)
    ids = {"id": "1", "graph_id": "1", "run_id": good.run.run.id}
    ended = Replay(**dict(good.outcome), **ids, request=good.request, created_at=now, ended_at=now)
    return export_test(ended, good.original, good.run, [], "app.py", {})


def run_script(test, result):
    namespace = {}
    exec(test.script, namespace)
    namespace[test.name](lambda *_, **__: Replayed(result.run, result.output, None))


@pytest.fixture
def run(load):
    return record(load(LETTERS).desk, "Ann")


def test_a_long_text_is_asserted_by_the_part_that_changed(load, run):
    fixed = LETTERS.replace("100 euros", "80 euros")
    test = exported(replay(load(fixed).desk, run, "write"))

    assert "80 euros" in test.script and "your order. Thank you for your order. Thank" not in test.script
    assert not any("old code" in warning for warning in test.warnings)
    run_script(test, replay(load(fixed, 'stars. {OPENING}"', 'stars. {OPENING}Yours"').desk, run, "write"))
    with pytest.raises(AssertionError):
        run_script(test, replay(load(LETTERS).desk, run, "write"))


def test_an_export_that_guards_no_change_of_code_says_so(load, run):
    test = exported(replay(load(LETTERS).desk, run, "write", input={"name": "Bob"}))
    assert any("guards no fix" in warning for warning in test.warnings)


def test_a_swallowed_failure_fails_the_test_and_is_named_first(load, run, tmp_path, monkeypatch):
    case = exported(replay(load(LETTERS).desk, run, "write")).case
    broken = load(LETTERS.replace("stars = 5", "stars = 0"), '"Ann"', '"Anne"')
    monkeypatch.chdir(tmp_path)

    with pytest.raises(running.TestFailed) as failure:
        running.run_case(case, f"{broken.__name__}:desk", tmp_path)

    assert str(failure.value).startswith("rate failed, and the application went on: KeyError")
    assert "After that: file_away is not answered" in str(failure.value)
