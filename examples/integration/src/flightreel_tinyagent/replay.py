"""Finds the application's agents, and starts one as the root of a replay."""

from tinyagent import Agent

from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.graph import AgentGraph
from flightreel_tinyagent import hooks


class Replayable(AgentGraph):
    integration = "tinyagent"
    outline = staticmethod(hooks.outline)

    def run(self, run, arguments):
        with run.enter(self.source):
            run.expected = True  # so the hook on `Agent.run` calls through
            return self.source.run(hooks.restored(run, None))


def adapt(candidate):
    return Replayable(candidate) if isinstance(candidate, Agent) else None


def graphs():
    return [Replayable(agent) for agent in shape.alive(Agent)]
