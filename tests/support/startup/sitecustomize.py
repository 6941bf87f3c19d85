"""Runs first in every Python that a test starts. Two fifths of a short process is garbage collection."""

import atexit
import gc

gc.set_threshold(100_000, 20, 20)
# Registered first, so it runs last. What is left by then need not be searched for cycles.
atexit.register(gc.freeze)
