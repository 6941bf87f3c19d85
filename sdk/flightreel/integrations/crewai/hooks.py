from crewai import Agent, BaseLLM, Crew, Task
from crewai.agents.cache.cache_handler import CacheHandler
from crewai.core.providers.human_input import SyncHumanInputProvider
from crewai.flow.persistence import FlowPersistence
from crewai.flow.runtime import Flow
from crewai.memory.storage.kickoff_task_outputs_storage import KickoffTaskOutputsSQLiteStorage as TaskLog
from crewai.memory.unified_memory import Memory
from crewai.tools import BaseTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai_core.plus_api import PlusAPI

from flightreel.integrations.crewai import agents, bookkeeping, crews, flows, memory, people, tools
from flightreel.integrations.hooks import Hook, Needs

HOOKS = [
    Hook(Crew, "kickoff", crews.kickoff, takes="inputs"),
    Hook(Crew, "akickoff", crews.akickoff, takes="inputs"),
    Hook(Task, "_execute_core", crews.execute, takes="agent context tools"),
    Hook(Task, "_aexecute_core", crews.aexecute, takes="agent context tools"),
    Hook(Task, "_execute_task_async", crews.execute_in_thread, takes="future"),
    Needs(Crew, "_inputs _interpolate_inputs"),
    Needs(Task, "_original_description _original_expected_output _get_output_format"),
    Needs(BaseLLM, "_token_usage"),
    Hook(Agent, "kickoff", agents.kickoff, takes="messages response_format"),
    Hook(Agent, "kickoff_async", agents.kickoff_async, takes="messages response_format"),
    Hook(Agent, "execute_task", agents.execute_task, takes="task context"),
    Needs(Agent, "_original_role _original_goal _original_backstory"),
    Hook(Flow, "kickoff_async", flows.kickoff, takes="inputs"),
    Hook(Flow, "resume_async", flows.resume, takes="feedback"),
    Hook(Flow, "_execute_method", flows.execute_method, takes="method_name method"),
    Needs(Flow, "_definition _methods _pending_feedback_context"),
    Hook(BaseTool, "run", tools.run, subclasses=True),
    Hook(BaseTool, "arun", tools.arun, subclasses=True),
    Hook(CrewStructuredTool, "invoke", tools.invoke, takes="input"),
    Hook(CrewStructuredTool, "ainvoke", tools.ainvoke, takes="input"),
    Hook(CacheHandler, "add", tools.add_to_cache, takes="tool input output"),
    Hook(CacheHandler, "read", tools.read_cache, takes="tool input"),
    Needs(CrewStructuredTool, "_increment_usage_count _original_tool"),
    Hook(Flow, "ask", people.ask, takes="message"),
    Hook(Flow, "_request_human_feedback", people.request_feedback, takes="message output"),
    Hook(Flow, "_resolve_feedback_provider", people.resolve_provider),
    Hook(SyncHumanInputProvider, "_prompt_input", people.prompt),
    Hook(SyncHumanInputProvider, "_prompt_input_async", people.aprompt),
    *(Hook(TaskLog, name, bookkeeping.keep) for name in ("_initialize_db", "add", "update", "delete_all")),
    Hook(PlusAPI, "_make_request", bookkeeping.request, takes="method endpoint"),
    Needs(PlusAPI, "TRACING_RESOURCE"),
    *(Hook(Memory, name, memory.use) for name in (*memory.READS, *memory.WRITES)),
    Hook(Memory, "remember_many", memory.remember_many),
    Hook(TaskLog, "load", bookkeeping.load_log),
    *(
        Hook(FlowPersistence, name, bookkeeping.keep, subclasses=True)
        for name in ("init_db", "save_state", "save_pending_feedback", "clear_pending_feedback")
    ),
    Hook(FlowPersistence, "load_state", bookkeeping.load_state, takes="flow_uuid", subclasses=True),
]
