"""Values for the fuzz tests."""

import json

from hypothesis import strategies as st

# The words that the conventions look for, so that random values reach their branches.
_WORDS = """
    role content parts type text messages message tool_calls function name arguments args id data kwargs lc
    user assistant tool tool_call tool_result tool_use image image_url url source generations choices usage
    input output inputs outputs metadata langgraph_node system prompt model replies meta $type $value origin
    function_call reasoning summary value part_kind system-prompt input_tokens chat
"""
words = st.sampled_from(_WORDS.split())
_numbers = st.floats() | st.integers(-(2**63), 2**63 - 1)


def _nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=10,
    )


_awkward = st.sampled_from(["\0", "\ud800", "", "[", "1e400", "NaN", "-1", 2**70, "宫"])
json_values = _nested(st.none() | st.booleans() | _numbers | words | _awkward, words)
attribute_values = _nested(
    st.none() | st.booleans() | _numbers | st.binary(max_size=4) | st.text(max_size=5) | words, words
)
json_texts = json_values.map(json.dumps)
