"""An agent is a graph of one node, or a node of the graph or swarm that runs it."""

from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Any
from weakref import WeakSet

from pydantic import BaseModel
from strands.agent import AgentResult
from strands.multiagent import Swarm

from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.strands import pictures
from flightreel.integrations.strands.state import INVOCATION, STATE, set_agent_state
from flightreel.integrations.strands.steps import StrandsStep, node_of
from flightreel.recording import current_step

PROMPT, MESSAGES, MEMORY = "prompt", "messages", "memory"
_OF_THE_MOMENT = ("cancel_signal", "idempotency_token", "invocation_context", "callback_handler")

_made_by_replay: WeakSet[Any] = WeakSet()
"""Agents that the replayed code has given their conversation, which is then not the recording's to give."""


def built(original: Callable[..., None], agent: Any, *args: Any, **kwargs: Any) -> None:
    original(agent, *args, **kwargs)
    if this_process.replay and current_step() and kwargs.get("session_manager") is None:
        _made_by_replay.add(agent)


def stream(
    original: Callable[..., Any], agent: Any, prompt: Any = None, *, invocation_state: Any = None, **rest: Any
) -> AsyncGenerator[Any, None]:
    def run(node: AgentStep) -> AsyncGenerator[Any, None]:
        return from_top.astream(
            node, lambda given: original(agent, given[PROMPT], invocation_state=node.invocation, **rest)
        )

    if member := node_of(agent):
        node = AgentStep(Kind.NODE, member[1], agent, prompt, invocation_state, rest)
        node.servable = not isinstance(member[0], Swarm)  # whose hand-off is made by a tool
        return run(node)
    graph = AgentStep(Kind.GRAPH, "", agent, prompt, invocation_state, rest)
    return from_top.astream(
        graph,
        lambda given: run(OnlyNode(Kind.NODE, graph.name, agent, given[PROMPT], graph.invocation, rest)),
    )


class AgentStep(StrandsStep):
    types = {  # noqa: RUF012
        PROMPT: str | list[Any] | None,
        MESSAGES: list[dict[str, Any]],
        STATE: dict[str, Any],
        INVOCATION: dict[str, Any],
    }

    def __init__(
        self, kind: Kind, name: str, agent: Any, prompt: Any, invocation: Any, rest: dict[str, Any]
    ) -> None:
        super().__init__(kind, name, {PROMPT: prompt}, agent, invocation)
        self.output_type = (
            rest.get("structured_output_model") or agent._default_structured_output_model or str
        )
        self.owner = None if agent in _made_by_replay else agent
        self._served: dict[str, Any] | None = None
        self.options = {key: value for key, value in rest.items() if key not in _OF_THE_MOMENT}

    def picture(self) -> from_top.Picture:
        return pictures.picture(self.source)

    def attributes(self) -> dict[str, Any]:
        given = self.source.trace_attributes
        return {key: given[key] for key in ("session.id", "user.id") if key in given}

    def state(self) -> dict[str, Any]:
        agent = self.source
        messages = [_untimed(message) for message in agent.messages]
        return {MESSAGES: messages, STATE: agent.state.get(), **super().state(), MEMORY: self._memory()}

    def _memory(self) -> dict[str, Any]:
        """A summary of trimmed messages, the provider's id of the conversation, and pending interrupts."""
        wanted = ["conversation_manager_state", "model_state"]
        wanted += ["interrupt_state"] if self.source._interrupt_state.activated else []
        data: dict[str, Any] = self.source.take_snapshot(include=wanted).data
        return data

    def set_state(self, state: dict[str, Any]) -> None:
        agent = self.source
        super().set_state(state)
        if STATE in state:
            set_agent_state(agent, state[STATE])
        if MESSAGES in state:
            agent.messages[:] = state[MESSAGES]
        if MEMORY in state:
            snapshot, memory = agent.take_snapshot(include=["model_state"]), dict(state[MEMORY])
            manager = memory.get("conversation_manager_state", {}).get("__name__")
            if manager != type(agent.conversation_manager).__name__:  # today's code has another
                memory.pop("conversation_manager_state", None)
            snapshot.data = memory
            agent._interrupt_state.deactivate()
            agent.load_snapshot(snapshot)

    def to_output(self, result: Any) -> Any:
        return output_of(result)

    def exit(self, result: Any) -> dict[str, Any]:
        return {"stop_reason": result.stop_reason, "usage": result.metrics.accumulated_usage}

    def repeat(self, exit: dict[str, Any]) -> None:
        self._served = exit

    def to_result(self, output: Any, result: Any) -> Any:
        agent = self.source
        structured = output if isinstance(output, BaseModel) else None
        message: Any = {"role": "assistant", "content": [{"text": _text(output)}]}
        if served := self._served:
            agent.event_loop_metrics.accumulated_usage.update(served["usage"])
            message = next((each for each in agent.messages[::-1] if each["role"] == "assistant"), message)
        elif result is None:
            if isinstance(prompt := self.arguments[PROMPT], str):
                agent.messages.append({"role": "user", "content": [{"text": prompt}]})
            agent.messages.append(message)
        elif agent.messages and agent.messages[-1] is result.message:
            agent.messages[-1] = message
        reason: Any = served["stop_reason"] if served else "end_turn"
        metrics, request_state = agent.event_loop_metrics, result.state if result else {}
        return AgentResult(reason, message, metrics, request_state, structured_output=structured)

    def split(self, result: Any) -> Iterable[Any]:
        return [{"data": _text(output_of(result))}, {"result": result}]


class OnlyNode(AgentStep):
    """Its graph holds the conversation, which is so stored once."""

    def state(self) -> dict[str, Any]:
        return {STATE: self.source.state.get(), **StrandsStep.state(self)}


def output_of(result: Any) -> Any:
    if result.structured_output is not None:
        return result.structured_output
    return str(result).removesuffix("\n")


def _text(output: Any) -> str:
    return output.model_dump_json() if isinstance(output, BaseModel) else str(output)


def _untimed(message: dict[str, Any]) -> dict[str, Any]:
    if "metrics" not in (metadata := message.get("metadata") or ()):
        return message
    return message | {"metadata": {key: metadata[key] for key in metadata if key != "metrics"}}
