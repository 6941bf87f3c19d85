"""An application that logs all that it can observe of a call logs the same, live and served."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.environments import python_with
from tests.support.processes import ROOT
from tests.wire.differential import check
from tests.wire.ways import ELSEWHERE, MODELS, PLAIN

LITELLM_DOWNLOADS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@pytest.mark.parametrize("name", [*MODELS, *PLAIN])
def test_live_and_served_are_alike(providers, name):
    check(providers, name, (MODELS | PLAIN)[name], is_model=name in MODELS)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_so_are_those_of_google_genai_and_litellm():
    python = python_with("model-clients", Path(__file__).with_name("elsewhere.txt"))
    env = os.environ | {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_DOWNLOADS}

    done = subprocess.run(
        [python, "-m", "tests.wire.differential"], cwd=ROOT, env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr[-4000:]
    assert set(ELSEWHERE) <= set(done.stdout.splitlines())


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_brotli_and_azure_tokens():
    python = python_with("wire-extras", Path(__file__).with_name("extras.txt"))

    done = subprocess.run([python, "-m", "tests.wire.extras"], cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-4000:]
