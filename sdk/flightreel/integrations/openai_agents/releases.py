"""Where the supported releases of the SDK differ. By number, so that a name which is gone is noticed."""

from flightreel.integrations.releases import is_at_least

SINCE_0_19 = is_at_least("openai-agents", "0.19")
"""A tool's result says whether the SDK wrote it."""
SINCE_0_20 = is_at_least("openai-agents", "0.20")
"""An agent that is a tool keeps its own approvals, and a tool shows its function."""
SINCE_0_30 = is_at_least("openai-agents", "0.30")
"""A model's response can end the turn or ask for a checkpoint."""
