from tests.conformance.frameworks.llamaindex.test_agents import shop
from tests.conformance.frameworks.refusals import refused_as_tool


def test_a_graph_as_a_tool_is_refused_with_what_to_do():
    with refused_as_tool() as tool:
        shop(tool)
