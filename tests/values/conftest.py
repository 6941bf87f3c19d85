import pytest

from flightreel import values
from flightreel.values import codecs, names


@pytest.fixture(autouse=True)
def default_settings():
    classes, custom = dict(names.registered), dict(codecs.registered)
    yield
    for table, before in ((names.registered, classes), (codecs.registered, custom)):
        table.clear()
        table.update(before)
    values.configure(redact=())
