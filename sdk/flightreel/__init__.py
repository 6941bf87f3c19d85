"""A flight recorder for LLM agents."""
