"""The package in examples/integration, installed as anyone's would be, and found by its entry point."""

import json
import re

import pytest

from tests.support.processes import ROOT, cli, python

EXAMPLE = ROOT / "examples/integration"


@pytest.mark.install
def test_an_installed_package_has_a_synchronous_framework_recorded_and_replayed(server, tmp_path):
    python("-m", "uv", "pip", "install", "--no-deps", "--no-cache", "--target", tmp_path, EXAMPLE, check=True)
    env = server.env | {"PYTHONPATH": str(tmp_path)}

    ran = python("shop.py", cwd=EXAMPLE, env=env, check=True)
    [run] = server.get("/runs", service="tinyshop")["items"]
    steps = server.get(f"/runs/{run['id']}/steps")["items"]

    def replay(*arguments):
        return cli("replay", run["id"], "--app", "shop.py", "--json", *arguments, cwd=EXAMPLE, env=env)

    served = replay("--from", "scripted")
    replaced = replay("--from", "refund", "--result", '"declined"')
    held = replay(
        "--from", "scripted", "--result", '{"tool_calls": [{"name": "refund", "args": {"amount": 9}}]}'
    )

    assert (ran.stdout, ran.stderr) == ("Paying 80\nDone: paid 80\n", "")
    assert [step["kind"] for step in steps] == ["graph", "node", "model", "tool", "model"]
    assert json.loads(served.stdout)["output"] == "Done: paid 80"
    assert json.loads(replaced.stdout)["output"] == "Done: declined"
    assert json.loads(held.stdout)["status"] == "paused"
    assert not any("Paying" in done.stdout + done.stderr for done in (served, replaced, held))


def test_the_manual_quotes_the_example_as_it_is():
    page = (ROOT / "docs/integrations.md").read_text()
    quoted = re.findall(
        r"\]\(\.\./(examples/integration/[^)]+)\)[^\n]*:\n\n```\w+\n(.*?)^```", page, re.M | re.S
    )

    assert len(quoted) >= 4
    for path, code in quoted:
        assert code in (ROOT / path).read_text(), path
