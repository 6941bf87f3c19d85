"""Frameworks that cannot share the suite's environment, on their oldest and newest releases that work.

Each has a folder in `frameworks/`, with `oldest.txt` and `newest.txt` to install, `shop.py` with its
`BUILDERS`, and tests of its own. One process runs all of them, since these frameworks are slow to import.
"""

from pathlib import Path

import pytest

from tests.support.environments import python_with
from tests.support.processes import python

HERE = Path(__file__).parent
FOR_EVERY_BUILDER = ["test_recording.py", "test_replay.py", "test_node_breakpoints.py"]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "requirements",
    sorted(HERE.glob("frameworks/*/*.txt")),
    ids=lambda file: f"{file.parent.name}-{file.stem}",
)
def test_a_framework_conforms(requirements):
    folder = requirements.parent
    executable = python_with(f"{folder.name}-{requirements.stem}", requirements)
    tests = [*(HERE / name for name in FOR_EVERY_BUILDER), folder]

    python(
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests),
        env={"CONFORMANCE_FRAMEWORK": folder.name},
        executable=executable,
        check=True,
        timeout=1500,
    )


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    "requirements", sorted(HERE.glob("earlier_agents/*.txt")), ids=lambda file: file.stem
)
def test_earlier_releases_of_the_agent_frameworks_conform(requirements):
    executable = python_with(f"agents-{requirements.stem}", requirements)
    own = ["agent_runs", "arguments", "hosted_tools", "mixing", "openai_agents", "pydantic_ai"]
    tests = [HERE / name for name in (*FOR_EVERY_BUILDER, *(f"test_{name}.py" for name in own))]

    python(
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not langgraph and not plain", *tests),
        executable=executable,
        check=True,
        timeout=1500,
    )
