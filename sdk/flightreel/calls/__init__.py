"""Model, tool and HTTP calls: recorded in a live run; in a replay, served, run or held.

An adapter describes a library's call as a `Call`, and hands it to `run`, `arun`, `stream` or `astream`,
together with the function that does the real thing.
"""

from flightreel.calls.call import Call, Rejected
from flightreel.calls.flight import Flight
from flightreel.calls.running import arun, aside, astream, describe, run, stream, transports, watching

__all__ = [
    "Call",
    "Flight",
    "Rejected",
    "arun",
    "aside",
    "astream",
    "describe",
    "run",
    "stream",
    "transports",
    "watching",
]
