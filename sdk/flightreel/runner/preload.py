"""Imported by the fork server: loads the application's libraries, so that children start at once.

It ends the fork server if a library does at import what must not be shared across a fork. The
runner then starts each child afresh, which is slower and as right.
"""

import gc
import json
import os
import stat
import threading
from contextlib import suppress
from pathlib import Path

from flightreel.runner import sources

PLAN_VARIABLE = "FLIGHTREEL_PRELOAD"


def _preload(plan_file: str) -> None:
    try:
        plan = json.loads(Path(plan_file).read_bytes())
    except FileNotFoundError:  # the runner has ended already
        os._exit(0)
    before = _unshareable(plan["own_packages"])
    # Libraries read settings as they are imported, and the application may have set those first.
    environment = dict(os.environ)
    os.environ.update(plan["environment"])
    for name in plan["libraries"]:
        sources.import_quietly(name)
    os.environ.clear()
    os.environ.update(environment)
    if _unshareable(plan["own_packages"]) != before:
        os._exit(0)
    gc.freeze()


def _unshareable(own_packages: list[str]) -> tuple[int, int, set[str]]:
    sockets = 0
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):
            sockets += stat.S_ISSOCK(os.fstat(int(descriptor)).st_mode)
    return threading.active_count(), sockets, set(sources.module_files(own_packages)[1])


if _plan_file := os.environ.pop(PLAN_VARIABLE, None):
    _preload(_plan_file)
