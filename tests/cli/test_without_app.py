"""From a project's root, with no APP and no runner, each command finds the code by the recording."""

import asyncio
import json
import os
import sys

import pytest

from tests.cli.project import Project
from tests.support.processes import python

TILL = """
    import flightreel

    flightreel.init()

    @flightreel.node
    def price(count: int) -> int:
        return count * 3

    @flightreel.graph
    def NAME(count: int) -> dict:
        return {"total": price(count)}
"""
MAIN = """
    import flightreel
    from shop.till import NAME

    if __name__ == "__main__":
        NAME(2)
        assert flightreel.flush(60)
"""


@pytest.fixture(scope="module")
def till(server, tmp_path_factory):
    """Its price has gone up since the run."""
    project = Project(tmp_path_factory.mktemp("till"), server)
    project.graph = f"till_{project.name}"
    files = {"src/shop/__init__.py": "", "src/shop/till.py": TILL, "src/main.py": MAIN}
    project.write({name: text.replace("NAME", project.graph) for name, text in files.items()})
    [project.run] = project.record("-B", "src/main.py").values()
    source = project.folder / "src/shop/till.py"
    source.write_text(source.read_text().replace("* 3", "* 40"))
    return project


def answer(till, *arguments):
    done = till.cli(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_start(till):
    assert answer(till, "start", till.graph, "--at", "price", "--set", "count=5", "--only")["output"] == 200


def test_try(till):
    batch = answer(till, "try")

    assert [item["original_id"] for item in batch["items"]] == [till.run]
    [example, *_] = batch["differences"][0]["difference"]["examples"]
    assert (example["before"], example["after"]) == ("6", "80")


def test_export(till):
    replay = answer(till, "replay", till.run, "--from", "price")

    done = till.cli("export", replay["run_id"], "--pytest", "-o", "tests")

    assert done.returncode == 0, done.stderr
    [test] = (till.folder / "tests").glob("test_*.py")
    assert "80" in test.read_text()
    plugin = "-p", "flightreel.testing.plugin"
    ran = python("-m", "pytest", *plugin, cwd=till.folder, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "1 passed" in ran.stdout, ran.stdout + ran.stderr


def test_mcp(till):
    from mcp import Client, StdioServerParameters  # `make test-oldest` has no mcp

    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "flightreel", "mcp"],
        cwd=till.folder,
        env=os.environ | till.server.env,
    )

    async def converse():
        async with Client(server) as client:
            asked = ("replay", {"run": till.run, "step": "price"}), ("try_change", {})
            return [(await client.call_tool(*each)).content[0].text for each in asked]

    replayed, tried = asyncio.run(converse())

    assert "Replay ok" in replayed and "6 → 80" in replayed, replayed
    assert "1 changed" in tried, tried
