from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.session import SessionManager
from strands.tools.decorator import DecoratedFunctionTool, FunctionToolMetadata
from strands.types.tools import AgentTool

from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.strands import agents, multiagent, sessions, structured, tools

HOOKS = [
    Hook(Agent, "__init__", agents.built, takes="session_manager"),
    Hook(Agent, "stream_async", agents.stream, takes="prompt invocation_state structured_output_model"),
    Hook(Agent, "structured_output_async", structured.ask, takes="output_model prompt"),
    Hook(Graph, "stream_async", multiagent.stream, takes="task invocation_state"),
    Hook(Swarm, "stream_async", multiagent.stream, takes="task invocation_state"),
    Hook(AgentTool, "stream", tools.stream, takes="tool_use invocation_state", subclasses=True),
    Hook(SessionManager, "register_hooks", sessions.register_hooks, takes="registry", subclasses=True),
    Needs(Agent, "take_snapshot load_snapshot _interrupt_state _default_structured_output_model"),
    Needs(
        Graph, "_resume_from_session _resume_next_nodes _interrupt_state serialize_state deserialize_state"
    ),
    Needs(Swarm, "_resume_from_session _interrupt_state serialize_state deserialize_state"),
    Needs(DecoratedFunctionTool, "_tool_func _metadata"),
    Needs(FunctionToolMetadata, "_context_param input_model signature"),
]
