import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from flightreel_collector.storage import upkeep


@pytest.fixture
def collector(database_url):
    with Collector(Settings(db=database_url)) as opened:
        if _has_citus(opened):
            upkeep.distribute(opened.db)
        yield opened


@pytest.fixture
def second(collector):
    """Another collector on the same database."""
    with Collector(collector.settings) as opened:
        yield opened


def _has_citus(collector):
    with collector.db.read() as connection:
        extensions = "SELECT extname FROM pg_extension"
        return (
            not collector.db.is_sqlite and "citus" in connection.exec_driver_sql(extensions).scalars().all()
        )
