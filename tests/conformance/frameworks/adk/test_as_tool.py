from tests.conformance.frameworks.adk.test_agents import agent
from tests.conformance.frameworks.refusals import refused_as_tool


def test_a_graph_as_a_tool_is_refused_with_what_to_do():
    with refused_as_tool() as tool:
        agent(tools=[tool])
