import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings


@pytest.fixture
def collector(migrated_url):
    with Collector(Settings(db=migrated_url)) as opened:
        yield opened


@pytest.fixture
def second(collector):
    """Another collector on the same database."""
    with Collector(collector.settings) as opened:
        yield opened
