import ast
import html
import json

import httpx
import markupsafe
import pytest
import requests
import yarl
from hypothesis import given
from hypothesis import strategies as st

from flightreel.testing.assertions import Findings
from flightreel.testing.personal_data import BadReplacement, Replacer, suggestions
from flightreel.testing.result import Calls
from flightreel.testing.script import script


@pytest.mark.parametrize(
    ("text", "replaced"),
    [
        ("Ann Lee's Announcement", "Bo Kim's Announcement"),
        ("ANN LEE, ann lee, Ann lee", "BO KIM, bo kim, Bo Kim"),
        ("/people?q=to%20Ann%20Lee&r=Ann+Lee", "/people?q=to%20Bo%20Kim&r=Bo+Kim"),
        ('"Dear\\nAnn"', '"Dear\\nCy"'),
        (json.dumps(json.dumps("给王伟")), json.dumps(json.dumps("给张三"))),
        ("请给王伟打电话", "请给张三打电话"),
        ("Bo Kim met Ann Lee", "Ann Lee met Bo Kim"),
    ],
)
def test_a_detail_is_replaced_once_as_a_whole_word_however_it_is_spelt(text, replaced):
    replacer = Replacer({"Ann": "Cy", "Ann Lee": "Bo Kim", "Bo Kim": "Ann Lee", "王伟": "张三"})

    assert replacer.text(text) == replaced


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: httpx.URL(f"http://crm/{name}", params={"q": name}),
        lambda name: requests.Request("GET", f"http://crm/{name}", params={"q": name}).prepare().url,
        lambda name: yarl.URL(f"http://crm/{name}").with_query(q=name),
        html.escape,
        markupsafe.escape,
    ],
)
def test_a_detail_is_replaced_as_each_library_escapes_it(spell):
    replacer = Replacer({"Siobhán O'Neil": "Renée D'Arcy"})

    assert replacer.text(str(spell("Siobhán O'Neil"))) == str(spell("Renée D'Arcy"))


def test_keys_and_numbers_are_replaced_but_type_tags_are_not():
    value = {"$type": "ann:Card", "Ann": [5550123, "5550123", 55501234], "$Ann": 1}

    assert Replacer({"Ann": "Cy", "5550123": "1"}).value(value) == {
        "$type": "ann:Card",
        "Cy": [1, "1", 55501234],
        "$Cy": 1,
    }
    with pytest.raises(BadReplacement, match="must be one too"):
        Replacer({"5550123": "phone"}).value(value)


def test_mail_phones_and_telling_fields_are_suggested():
    value = {
        "customer_name": "Ann Lee",
        "name": "refund",
        "said": "ann@x.example, +44 20 7946 0000 on 2027-01-02",
    }

    assert [each.text for each in suggestions([value])] == ["Ann Lee", "ann@x.example", "+44 20 7946 0000"]


def test_calls_match_in_any_order_but_not_in_any_number():
    assert Calls([1, 2]) == [2, 1]
    assert Calls([1, 1]) != [1] and Calls([1]) != [1, 1]


TEXTS = st.text(st.sampled_from("\"'\\\n\r\0#{}\u2028\ud800 a"), max_size=150)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=8,
)


@given(TEXTS, VALUES)
def test_any_recorded_value_is_a_literal_in_the_script(name, value):
    source = script("test_it", name, Findings(calls={name: [value]}), None, "Summary.")

    _, function = ast.parse(source.encode()).body
    _, assertion = function.body
    assert ast.literal_eval(assertion.test.left.args[0]) == name
    assert ast.literal_eval(assertion.test.comparators[0]) == [value]
