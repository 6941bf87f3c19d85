"""LlamaIndex. A workflow's run is a graph and its steps are nodes. An agent is a workflow too."""

INTEGRATION = "llamaindex"
