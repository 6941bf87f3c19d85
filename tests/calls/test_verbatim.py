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


def test_so_does_a_long_conversation():
    assert is_verbatim([{"role": "user", "content": f"Turn {turn}. " * 60} for turn in range(1000)])


def test_among_many_texts_one_does_not_make_the_next_harmless():
    for words in ([f"n{at} order" for at in range(40)], [f"m{at} ref" for at in range(40)]):
        assert not is_verbatim([*words, "4111 1111 1111 1111"])
