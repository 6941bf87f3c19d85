"""Everything that is hooked in Pydantic AI."""

from pydantic_ai import Agent, AgentRun, _agent_graph
from pydantic_ai.agent import _PreparedAgentRun
from pydantic_ai.tool_manager import ToolManager

from flightreel.integrations.hooks import Needs
from flightreel.integrations.pydantic_ai import models, runs, store, tools

HOOKS = [
    *runs.HOOKS,
    *models.HOOKS,
    *tools.HOOKS,
    *store.HOOKS,
    Needs(Agent, "_function_toolset _instructions _override_deps _system_prompt_functions"),
    Needs(Agent, "_system_prompts _user_toolsets run run_stream"),
    Needs(AgentRun, "_result_override"),
    Needs(ToolManager, "toolset"),
    Needs(_agent_graph.GraphAgentState, "conversation_id message_history run_id"),
    Needs(_agent_graph.ModelRequestNode, "is_resuming_without_prompt request"),
    Needs(_PreparedAgentRun, "open state"),
]
