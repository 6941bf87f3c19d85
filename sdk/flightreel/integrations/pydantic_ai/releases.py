"""Where the supported releases of Pydantic AI differ. By number, so that a name which is gone is noticed."""

from flightreel.integrations.releases import is_at_least

SINCE_2_16 = is_at_least("pydantic-ai-slim", "2.16")
"""A tool can fail without a retry, and each model request goes through one function."""
SINCE_2_40 = is_at_least("pydantic-ai-slim", "2.40")
"""A run is prepared before it is opened."""
