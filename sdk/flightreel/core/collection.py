"""Tells whether the garbage collector is at work, and so whether code may be running in a finalizer."""

import gc
import os
from functools import partial

_last_announced = BaseException("stop")
"""Its `args` begin with the collector's phase. A callback written in Python could swallow a Ctrl-C."""
_announce = partial(BaseException.__init__, _last_announced)

gc.callbacks.append(_announce)
if hasattr(os, "register_at_fork"):  # another thread's collection never stops in the child
    os.register_at_fork(after_in_child=partial(_announce, "stop"))


def under_way() -> object:
    """On any thread: an object that is the same throughout one collection, or None."""
    announced = _last_announced.args
    return announced if announced[0] == "start" else None
