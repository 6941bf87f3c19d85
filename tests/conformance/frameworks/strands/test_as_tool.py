from tests.conformance.frameworks.refusals import refused_as_tool
from tests.conformance.frameworks.strands.shop import Agent, bedrock


def test_a_graph_as_a_tool_is_refused_with_what_to_do():
    with refused_as_tool() as tool:
        Agent(model=bedrock(), tools=[tool])
