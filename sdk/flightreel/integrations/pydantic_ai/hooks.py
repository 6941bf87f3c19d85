"""Everything that is hooked in Pydantic AI."""

from flightreel.integrations.pydantic_ai import models, runs, store, tools

HOOKS = [*runs.HOOKS, *models.HOOKS, *tools.HOOKS, *store.HOOKS]
