import sys
from functools import partial

import pytest

from tests.comparison import apps


@pytest.fixture
def load(tmp_path):
    yield partial(apps.load, tmp_path)
    sys.modules.pop("versioned_app", None)
