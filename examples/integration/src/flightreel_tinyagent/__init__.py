"""`init()` imports this module, so it imports neither the library nor the hooks."""

from flightreel.integrations import Integration

INTEGRATION = Integration(
    name="tinyagent",
    library="tinyagent",
    hooks="flightreel_tinyagent.hooks:HOOKS",
    versions="flightreel-tinyagent>=1.0",
    packages=("tinyagent",),
    replayer="flightreel_tinyagent.replay",
)
