"""Runs the benchmarks one after another: all of them, or those named. Keep the machine quiet meanwhile."""

import subprocess
import sys

BENCHMARKS = [
    "sdk_overhead",
    "agent_overhead",
    "framework_overhead",
    "call_overhead",
    "data_overhead",
    "replay",
    "growth",
    "gate",
    "lines",
    "exported_test",
    "commands",
    "verdicts",
    "collector",
    "scale",
    "pages",
    "access",
    "waiters",
    "sizing",
    "scale_out",
    "shards",
]

failed = []
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n# {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
