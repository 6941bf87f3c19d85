from hypothesis import given, settings
from hypothesis import strategies as st

from flightreel import values
from flightreel.values.verbatim import is_verbatim

PIECES = ["password", "api_key", "token", "=", ": ", '"', "\n", " ", "$type", "Bearer ", "hunter2", "\ud800"]
PIECES += ["sk-proj-" + "a1" * 12, "x://me:pw@host", values.MASK]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=400)
@given(plain)
def test_the_short_cut_is_taken_only_where_encoding_would_change_nothing(value):
    assert not is_verbatim(value) or values.encode(value) == value


def test_an_ordinary_request_takes_it():
    assert is_verbatim({"messages": [{"role": "user", "content": "It is 10:30."}], "max_tokens": 5})
