import pytest

from tests.gate.repository import Repository
from tests.support.model_server import ModelServer


@pytest.fixture(scope="module")
def _recorded(server, tmp_path_factory):
    def script(request):
        return "Gladly." if "kindly" in request["messages"][0]["content"] else "No. `<b>@everyone</b>`"

    with ModelServer(script) as model:
        made = Repository(server, model, tmp_path_factory.mktemp("gate"))
        made.first = made.git("rev-parse", "HEAD")
        words = ("Hours?", "Where?", "-1", "500", "10", "20", "30")
        made.runs = dict(zip(words, made.record(*words), strict=True))
        made.paid = made.ledger.read_text()
        yield made


@pytest.fixture
def repo(_recorded):
    """Each test starts from the commit that recorded the runs, and must pay nobody."""
    _recorded.model.requests.clear()
    yield _recorded
    _recorded.git("reset", "--hard", _recorded.first)
    _recorded.git("clean", "-dfx")
    assert _recorded.ledger.read_text() == _recorded.paid
