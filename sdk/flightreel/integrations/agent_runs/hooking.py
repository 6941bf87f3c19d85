"""The way in: what a framework's hook calls when the application starts an agent."""

from collections.abc import Callable

from flightreel.core import faults
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.run import AgentRun, Start
from flightreel.recording import enabled


def begin(describe: Callable[[], Start]) -> AgentRun | None:
    """For the hook at which a framework starts a run. None means: call through."""
    this_process.before_graph()
    if not enabled():
        return None
    if (outer := AgentRun.here()) and outer.expected:
        outer.expected = False
        return None
    if session := this_process.replay:
        from flightreel.integrations.agent_runs.restore import ReplayedRun

        run: AgentRun = ReplayedRun(describe(), session)
        run.begin()
        return run
    with faults.guard("starting to record an agent"):
        run = AgentRun(describe())
        run.begin()
        return run
    return None
