import pytest

from flightreel import integrations, settings
from flightreel.integrations import effects
from tests.calls.web import Web
from tests.support.model_server import ModelServer


@pytest.fixture(scope="session", autouse=True)
def _installed():
    integrations.install()
    effects.install()


@pytest.fixture(scope="session")
def _model_server():
    with ModelServer(None) as server:
        yield server


@pytest.fixture
def model(_model_server):
    """By default, each reply differs from the last."""
    _model_server.requests.clear()
    _model_server.script = lambda request: f"reply number {len(_model_server.requests)}"
    return _model_server


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def read_only(monkeypatch):
    """As `init(read_only=...)`, for one test."""
    return lambda *names: monkeypatch.setattr(settings, "_current", settings.Settings(read_only=names))
