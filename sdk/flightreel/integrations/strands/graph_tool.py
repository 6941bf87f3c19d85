from strands.tools.registry import ToolRegistry

from flightreel.integrations.agent_runs.graph_tools import refusing

HOOKS = [refusing(ToolRegistry, "process_tools", "Strands")]
