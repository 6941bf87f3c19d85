import importlib
import os
from pathlib import Path

import pytest

from flightreel.integrations.releases import is_at_least
from tests.conformance import shops
from tests.support.model_server import ModelServer

# Set in the environment of a framework that has one of its own: see test_other_environments.py.
FRAMEWORK = os.environ.get("CONFORMANCE_FRAMEWORK")
_FRAMEWORKS = Path(__file__).with_name("frameworks")
collect_ignore = [each for each in _FRAMEWORKS.iterdir() if each.name != FRAMEWORK]
builders = importlib.import_module(f"tests.conformance.frameworks.{FRAMEWORK}.shop") if FRAMEWORK else shops


def _has_feature(item):
    return all(is_at_least(*mark.args) for mark in item.iter_markers("since"))


def pytest_collection_modifyitems(items):
    """A framework's own environment lacks the other frameworks, and an earlier release some features."""
    items[:] = filter(_has_feature, items)
    if FRAMEWORK:
        items[:] = [
            item
            for item in items
            if ("build" in item.fixturenames and builders.BUILDERS) or _FRAMEWORKS in item.path.parents
        ]


@pytest.fixture(scope="package")
def model_server():
    with ModelServer(shops.script) as server:
        yield server


@pytest.fixture(autouse=True)
def model(model_server, monkeypatch):
    for name, value in model_server.env.items():
        monkeypatch.setenv(name, value)
    model_server.script = shops.script
    model_server.requests.clear()
    return model_server


@pytest.fixture(autouse=True)
def world():
    shops.world.__init__()
    return shops.world


@pytest.fixture(params=builders.BUILDERS, ids=lambda build: build.__name__)
def build(request):
    return request.param


@pytest.fixture(params=["OpenAIAgents", "PydanticAI"])
def kit(request):
    from tests.conformance import kits

    return getattr(kits, request.param)()
