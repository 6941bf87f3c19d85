"""LangGraph: records every graph in the process, and replays any of its steps."""

INTEGRATION = "langgraph"
