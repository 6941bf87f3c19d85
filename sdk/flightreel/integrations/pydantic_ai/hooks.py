"""Everything that is hooked in Pydantic AI."""

from pydantic_ai import Agent, AgentRun, _agent_graph, agent
from pydantic_ai.tool_manager import ToolManager

from flightreel.integrations.hooks import Needs
from flightreel.integrations.pydantic_ai import models, runs, tools
from flightreel.integrations.pydantic_ai.releases import SINCE_2_40

HOOKS = [
    *runs.HOOKS,
    *models.HOOKS,
    *tools.HOOKS,
    Needs(Agent, "_function_toolset _instructions _override_deps _system_prompt_functions"),
    Needs(Agent, "_system_prompts _user_toolsets run run_stream"),
    Needs(AgentRun, "_result_override"),
    Needs(ToolManager, "toolset"),
    Needs(_agent_graph.GraphAgentState, "conversation_id message_history run_id"),
    Needs(_agent_graph.ModelRequestNode, "is_resuming_without_prompt request"),
]
if SINCE_2_40:
    HOOKS.append(Needs(agent._PreparedAgentRun, "open"))
