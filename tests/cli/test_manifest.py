import json

import pytest

from flightreel.core.errors import AppError
from flightreel.engine.loading import import_targets


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"env": {"SHOP_NAME": "a\0b"}}, '"env"'),
        ({"env": {"SHOP=NAME": "a"}}, '"env"'),
        ({"dependencies": [7]}, '"dependencies"'),
        ({"graphs": {"shop": "./a\0.py:graph"}}, "'shop' needs a path"),
        ({"graphs": {"shop": {"path": 7}}}, "'shop' needs a path"),
    ],
)
def test_a_value_that_cannot_be_used_is_named(tmp_path, monkeypatch, fields, cause):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {}} | fields))
    with pytest.raises(AppError, match=cause):
        import_targets(str(tmp_path / "langgraph.json"))
