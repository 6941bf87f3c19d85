"""Follows the tutorial on the demo: runs its commands, makes its edit, and checks what they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Process
from tests.support.waiting import free_port

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
AUTHOR = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
HELD = "was held"


def apply_edit(diff, file):
    before = "".join(line[1:] for line in diff.splitlines(True) if line[0] != "+")
    after = "".join(line[1:] for line in diff.splitlines(True) if line[0] != "-")
    assert before in file.read_text()
    file.write_text(file.read_text().replace(before, after))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_tutorial_goes_from_the_bug_to_a_gated_merge():
    port = free_port()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | AUTHOR | {"FLIGHTREEL_ENDPOINT": f"http://127.0.0.1:{port}", "PATH": path}
    with Process("-m", "flightreel", "demo", "--port", port) as demo:
        agent = Path(demo.wait_for(lambda: re.search(r"fix the bug in (\S+)", demo.log), timeout=180)[1])
        ids = {"7f3a": re.search(r"/runs/(\w+)", demo.log)[1]}
        orders = agent.with_name("orders.jsonl").read_text()

        printed = ""
        for kind, text in BLOCKS:
            if kind == "diff":
                apply_edit(text, agent)
            elif kind == "text":
                assert [line for line in text.splitlines() if line not in printed] == [], printed
            else:
                done = subprocess.run(
                    ["bash", "-ec", re.sub("7f3a|91c0", lambda found: ids[found[0]], text)],
                    cwd=agent.parent,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                )
                printed = done.stdout + done.stderr
                assert done.returncode == (HELD in done.stderr), printed
                if replay := re.search(r"^Run (\w+) ok", printed, re.M):
                    ids["91c0"] = replay[1]

        assert "apply_saved_places" in agent.with_name("gate.md").read_text()
        assert agent.with_name("orders.jsonl").read_text() == orders
