"""Pydantic AI."""

INTEGRATION = "pydantic_ai"
