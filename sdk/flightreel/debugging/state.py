"""What this process is doing beside its application's work. Every step reads it, so it imports little."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flightreel.core.errors import WorkBegins

if TYPE_CHECKING:
    from flightreel.debugging.breakpoints import Debugger
    from flightreel.replay.session import Session
    from flightreel.schema.recorded_run import RecordedRun


@dataclass(slots=True)
class ProcessState:
    replay: Session | None = None
    """The replay that is being executed."""
    debugger: Debugger | None = None
    """Set by a replay, and by a live application with `debug=True`."""
    standby: Collection[str] | None = None
    """While an application is held only to be replayed: the calls that it may make between replays."""
    upcoming: Callable[[], RecordedRun] | None = None
    """While an application is imported for one replay: gives the run that it is to replay."""
    import_read_clock: bool = False
    """The application's own modules have read the clock as they were imported."""
    import_needs_run: bool = False
    """The application was imported for no run in particular, and would have gone otherwise for one."""
    import_lacked_store: bool = False
    """Such an import asked a database or a store that it could not reach."""
    for_replay: bool = False
    """Whether only replays are recorded for now."""
    dedicated: bool = False
    """Whether the process does nothing else, so that its standby never ends."""

    def guarded(self) -> bool:
        return self.replay is not None or self.standby is not None

    def before_graph(self) -> None:
        """For the hook at which a framework starts a graph. On standby, none runs but in a replay."""
        if self.standby is not None and self.replay is None:
            raise WorkBegins("A graph was invoked outside any replay, so it did not run.")


this_process = ProcessState()
