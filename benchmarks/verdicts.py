"""Mutates the example applications, and counts the verdicts that fresh live runs contradict."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.mutation.trials import APPS, stand_ins, trials

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false")
total = Counter()
with tempfile.TemporaryDirectory() as folder, stand_ins() as model:
    for app in sys.argv[1:] or APPS:
        counts = Counter()
        for trial in trials(app, Path(folder), model):
            counts.update(["replays", trial.verdict, *["contradicted"] * bool(trial.fault)])
            if trial.fault or trial.verdict in ("inconclusive", "stopped"):
                print(" ", trial.fault or f"{trial.verdict}: {trial.change}")
        print(app, dict(counts), flush=True)
        total += counts
print("all", dict(total))
sys.exit(bool(total["contradicted"]))
