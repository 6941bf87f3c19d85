"""Declares the spool's writes to blockbuster, with which `langgraph dev` forbids I/O on the event loop.

They are small, local and deliberate: a step's input must be on disk before its code starts.
"""

import gc
import sys

_WRITERS = {
    "flightreel/recording/recorder.py": {"start_step"},
    "flightreel/recording/step.py": {"annotate", "replace_input", "announce", "_end"},
}

_declared = False


def declare() -> None:
    global _declared
    if not _declared and (blockbuster := sys.modules.get("blockbuster.blockbuster")):
        _declared = True
        for guard in gc.get_referrers(blockbuster.BlockBusterFunction):
            if type(guard) is blockbuster.BlockBusterFunction:
                for file, functions in _WRITERS.items():
                    guard.can_block_in(file, functions)
