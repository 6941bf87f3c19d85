"""Hooks into frameworks and client libraries. docs/integrations.md says how to add one."""

from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.integration import Integration

__all__ = ["Hook", "Integration", "Needs"]
