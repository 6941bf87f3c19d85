from google.adk.agents import LlmAgent

from flightreel.integrations.agent_runs.graph_tools import refusing

HOOKS = [refusing(LlmAgent, "__init__", "Google ADK")]
