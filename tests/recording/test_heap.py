import gc

import pytest

from flightreel.core import heap
from tests.support.processes import python

SETTLED = """
from flightreel.core import heap

class Plain: ...
class Slotted: __slots__ = ("part",)

kept, dropped, slotted = Plain(), Plain(), Slotted()
heap.settle()
del dropped
new = Plain()
assert heap.instances_of(Plain, Slotted) == [kept, slotted, new]
"""


@pytest.fixture
def thresholds():
    before = gc.get_threshold()
    gc.set_threshold(700, 10, 10)
    yield
    gc.set_threshold(*before)


def test_instances_are_found_from_before_and_after_settling():
    python("-c", SETTLED, check=True)


def test_importing_leaves_the_collector_as_it_was_or_as_the_application_set_it(thresholds):
    with heap.importing():
        assert gc.get_threshold()[0] > 700
    assert gc.get_threshold()[0] == 700

    with heap.importing():
        gc.set_threshold(900)
    assert gc.get_threshold()[0] == 900
