import socket

import pytest

from flightreel.integrations import registry
from tests.support import stores


@pytest.fixture(scope="session", autouse=True)
def _installed():
    registry.install_for_replay()


@pytest.fixture(scope="session")
def redis_server():
    with stores.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def mongo_server():
    with stores.MongoDB() as server:
        yield server


@pytest.fixture(scope="session")
def dead_port():
    """Ours, and nothing listens on it."""
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield unanswered.getsockname()[1]
