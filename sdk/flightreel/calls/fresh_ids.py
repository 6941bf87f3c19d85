"""The UUIDs that a replay has made itself.

Only these may differ from a recorded call's. Any other is data, such as an order's or a tenant's id.
"""

import uuid

from flightreel.debugging.state import this_process

made: set[str] = set()


def note(made_now: uuid.UUID) -> None:
    if this_process.guarded():
        made.update((str(made_now), made_now.hex))
