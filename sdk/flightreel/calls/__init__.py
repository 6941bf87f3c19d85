"""Model, tool and HTTP calls: recorded in a live run; in a replay, served, run or held.

An adapter describes a library's call as a `Call`, and hands it to `run`, `arun`, `stream` or `astream`,
together with the function that does the real thing.
"""

from flightreel.calls.active import ActiveCall
from flightreel.calls.call import Call, Rejected
from flightreel.calls.running import arun, astream, describe, is_intercepted, run, stream, transports
from flightreel.recording.context import unrecorded

__all__ = [
    "ActiveCall",
    "Call",
    "Rejected",
    "arun",
    "astream",
    "describe",
    "is_intercepted",
    "run",
    "stream",
    "transports",
    "unrecorded",
]
