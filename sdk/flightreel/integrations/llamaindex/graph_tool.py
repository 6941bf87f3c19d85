from llama_index.core.agent.workflow import BaseWorkflowAgent
from llama_index.core.tools import FunctionTool

from flightreel.integrations.agent_runs.graph_tools import refusing

HOOKS = [
    refusing(BaseWorkflowAgent, "__init__", "LlamaIndex"),
    refusing(FunctionTool, "from_defaults", "LlamaIndex"),
]
