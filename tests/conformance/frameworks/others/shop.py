"""Frameworks without an integration are not held to the suite, only to what test_floor.py asks."""

import os

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", LITELLM_LOCAL_MODEL_COST_MAP="True")

BUILDERS = []
