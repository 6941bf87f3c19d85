import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from tests.feedback.world import Receiver


@pytest.fixture
def collector(migrated_url):
    with Collector(Settings(db=migrated_url)) as opened:
        yield opened


@pytest.fixture
def second(collector):
    with Collector(collector.settings) as opened:
        yield opened


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
