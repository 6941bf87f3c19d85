"""Finds crews, flows and agents, and starts one as the root of a replay."""

from typing import Any

from crewai import Agent, Crew
from crewai.crews.utils import enable_agent_streaming
from crewai.flow import Flow
from crewai.flow.async_feedback.types import PendingFeedbackContext
from crewai.flow.persistence import FlowPersistence
from crewai.project.crew_base import CrewBaseMeta

from flightreel.core import faults, heap
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.shape import alive
from flightreel.integrations.crewai.agents import MESSAGES, AgentStep
from flightreel.integrations.crewai.crews import ASYNC, INPUTS, CrewStep
from flightreel.integrations.crewai.flows import FEEDBACK, PENDING, STATE, FlowStep, is_internal
from flightreel.integrations.from_top import FrameworkStep
from flightreel.integrations.from_top.graph import FromTopGraph

_built: dict[type, Any] = {}


def adapt(candidate: Any) -> FromTopGraph | None:
    if isinstance(type(candidate), CrewBaseMeta):
        candidate = candidate.crew()
    for base, replayable in (Crew, ReplayableCrew), (Flow, ReplayableFlow), (Agent, ReplayableAgent):
        if isinstance(candidate, base):
            return replayable(candidate)
    return None


def graphs() -> list[FromTopGraph]:
    """A project has classes for its crews and flows, and often no instance until it runs."""
    flows = {type(flow): flow for flow in alive(Flow) if not is_internal(type(flow))}
    names = {crew.name for crew in alive(Crew)}
    for cls in _classes() if this_process.replay is None else ():
        if cls not in _built and cls not in flows and cls.__name__ not in names:
            try:
                _built[cls] = adapt(cls())
            except Exception as error:
                _built[cls] = None
                faults.warn_once("%s cannot be replayed unless APP builds it: %s", cls.__name__, error)
    flows |= {cls: made.source for cls, made in _built.items() if made and issubclass(cls, Flow)}
    crews = alive(Crew)
    members = {id(agent) for crew in crews for agent in (*crew.agents, crew.manager_agent)}
    agents = [agent for agent in alive(Agent) if id(agent) not in members]
    return [graph for each in (*crews, *flows.values(), *agents) if (graph := adapt(each))]


def _classes() -> list[type]:
    flows = heap.with_subclasses(Flow)
    own = [cls for cls in flows if not (cls.__module__.startswith("crewai.") or is_internal(cls))]
    return own + [cls for cls in heap.instances_of(CrewBaseMeta) if hasattr(cls, "crew")]


class ReplayableCrew(FromTopGraph):
    def step(self) -> FrameworkStep:
        return CrewStep(self.source, None)

    def run(self, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
        crew = self.source
        if crew.stream:
            enable_agent_streaming(crew.agents)
        crew.stream = False
        return (crew.akickoff if options.pop(ASYNC, False) else crew.kickoff)(arguments[INPUTS], **options)


class ReplayableAgent(FromTopGraph):
    def step(self) -> FrameworkStep:
        return AgentStep(Kind.GRAPH, "", self.source, "")

    def run(self, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
        start = self.source.kickoff_async if options.pop(ASYNC, False) else self.source.kickoff
        return start(arguments[MESSAGES], **options)


class ReplayableFlow(FromTopGraph):
    def step(self) -> FrameworkStep:
        return FlowStep(Kind.GRAPH, "", {INPUTS: None}, self.source)

    def run(self, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
        flow = self.source
        if PENDING in options:
            waiting = _Waiting(loaded=(arguments[STATE], PendingFeedbackContext.from_dict(options[PENDING])))
            flow = type(flow).from_pending(arguments[STATE]["id"], waiting)
        flow.stream = False
        if PENDING in options:
            return flow.resume_async(arguments[FEEDBACK])
        return flow.kickoff_async(arguments[INPUTS], **options)


class _Waiting(FlowPersistence):  # type: ignore[misc]
    """Holds the one flow that waited for the recorded feedback."""

    loaded: Any = None

    def init_db(self) -> None: ...

    def save_state(self, flow_uuid: str, method_name: str, state_data: Any) -> None: ...

    def load_state(self, flow_uuid: str) -> None: ...

    def load_pending_feedback(self, flow_uuid: str) -> Any:
        return self.loaded
