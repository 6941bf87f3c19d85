import pytest

from tests.support.environments import python_with
from tests.support.markers import markers_of
from tests.support.processes import cli


class Shop:
    def runs(self):
        return cli("runs")


@pytest.fixture
def shop():
    return Shop()


def test_a_test_that_reaches_no_process_has_no_marker(request, tmp_path):
    assert markers_of(request.node) == []


def test_a_process_is_found_through_a_fixture_a_class_and_a_helper(request, shop):
    assert markers_of(request.node) == ["process"]


def test_a_database_is_marked_by_its_kind(request, database_url):
    assert markers_of(request.node) == (["postgres"] if database_url.startswith("postgres") else [])


@pytest.fixture
def installer():
    return python_with


def test_what_can_install_packages_is_slow(request, installer):
    assert markers_of(request.node) == ["install", "process", "slow"]
