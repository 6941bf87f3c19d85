import pytest

from tests.conformance import shops
from tests.support.model_server import ModelServer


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


@pytest.fixture(params=shops.BUILDERS, ids=lambda build: build.__name__)
def build(request):
    return request.param


@pytest.fixture(params=["OpenAIAgents", "PydanticAI"])
def kit(request):
    from tests.conformance import kits

    return getattr(kits, request.param)()
