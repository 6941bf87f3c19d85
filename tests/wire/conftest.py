import pytest

from flightreel.integrations import registry
from tests.wire.providers import Providers, Script


@pytest.fixture(scope="package")
def _providers():
    registry.install()
    with Providers() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield server


@pytest.fixture
def providers(_providers):
    _providers.script = Script()
    _providers.requests.clear()
    return _providers
