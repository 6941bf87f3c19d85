"""Everything that is hooked in the OpenAI Agents SDK."""

import agents
from agents import tool
from agents.run_internal import run_loop
from agents.run_internal.agent_bindings import AgentBindings
from agents.run_internal.tool_use_tracker import AgentToolUseTracker
from agents.tool_context import ToolContext
from openai import _models

from flightreel.integrations.hooks import Needs
from flightreel.integrations.openai_agents import guardrails, models, runs, sessions, tools
from flightreel.integrations.openai_agents.releases import SINCE_0_19, SINCE_0_20, SINCE_0_30

HOOKS = [
    *runs.HOOKS,
    *sessions.HOOKS,
    *models.HOOKS,
    *tools.HOOKS,
    *guardrails.HOOKS,
    Needs(agents.FunctionTool, "_is_agent_tool qualified_name"),
    Needs(agents.Handoff, "_agent_ref"),
    Needs(agents.RunResultStreaming, "_cancel_mode _max_turns_handled _model_input_items _stored_exception"),
    Needs(agents.RunResultStreaming, "run_loop_task"),
    Needs(agents.RunState, "_context _current_agent _generated_items"),
    Needs(agents.RunState, "_model_responses _original_input"),
    Needs(AgentBindings, "public_agent"),
    Needs(AgentToolUseTracker, "add_tool_use"),
    Needs(ToolContext, "agent tool_arguments tool_call_id"),
    Needs(run_loop, "_prepare_turn_input_items"),
    Needs(_models, "construct_type"),
]
if SINCE_0_19:
    HOOKS += Needs(tool, "_FunctionToolInvocationResult"), Needs(ToolContext, "_function_tool_arguments")
if SINCE_0_20:
    HOOKS.append(Needs(agents.RunState, "_find_nested_approval_state"))
if SINCE_0_30:
    HOOKS.append(Needs(agents.ModelResponse, "_from_provider_output checkpoint_reason end_turn"))
