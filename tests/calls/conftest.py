import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from flightreel import fence
from flightreel.core import settings
from flightreel.integrations import registry
from tests.calls.toolbox import done
from tests.calls.web import Web
from tests.support.model_server import ModelServer, tool_call


@pytest.fixture(scope="session", autouse=True)
def _installed():
    registry.install()
    registry.install_for_replay()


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


@pytest.fixture(autouse=True)
def _unfenced(monkeypatch):
    """The rules are those of a system without the kernel's part, also under `--kernel`."""
    monkeypatch.setattr(fence, "kernel_in_force", lambda: False)


@pytest.fixture
def fenced(monkeypatch):
    """As in a replay's own process on Linux."""
    monkeypatch.setattr(fence, "kernel_in_force", lambda: True)


@pytest.fixture
def read_only(monkeypatch):
    """As `init(read_only=...)`, for one test."""
    return lambda *names: monkeypatch.setattr(settings, "_current", settings.Settings(read_only=names))


@pytest.fixture(autouse=True)
def _nothing_done():
    done.clear()


@pytest.fixture
def agent(model):
    """Calls the tool once with these arguments, and then repeats its result."""

    def build(one_tool, checkpointer=None, **arguments):
        def script(request):
            last = request["messages"][-1]
            return (
                f"said: {last['content']}"
                if last["role"] == "tool"
                else tool_call(one_tool.name, **arguments)
            )

        model.script = script
        chat = ChatOpenAI(model="m", base_url=model.url, api_key="scripted")
        return create_agent(chat, [one_tool], checkpointer=checkpointer)

    return build
