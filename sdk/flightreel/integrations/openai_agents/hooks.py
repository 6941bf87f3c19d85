"""Everything that is hooked in the OpenAI Agents SDK."""

from flightreel.integrations.openai_agents import guardrails, models, runs, tools

HOOKS = [*runs.HOOKS, *models.HOOKS, *tools.HOOKS, *guardrails.HOOKS]
