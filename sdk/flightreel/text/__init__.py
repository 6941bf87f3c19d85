"""Runs and verdicts as text, for the command line and for MCP."""
