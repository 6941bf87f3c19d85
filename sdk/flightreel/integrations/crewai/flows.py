"""A flow is a graph, and its methods are the nodes."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from crewai.flow import Flow
from crewai.flow.async_feedback.types import HumanFeedbackPending
from pydantic import BaseModel

from flightreel import calls
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.crewai import bookkeeping, pictures
from flightreel.integrations.crewai.crews import INPUTS
from flightreel.integrations.from_top.execution import input_type
from flightreel.values.annotations import hints

STATE, FEEDBACK, PENDING = "state", "feedback", "pending"
_INTERNAL = ("crewai.agents.", "crewai.experimental.agent_executor", "crewai.memory.")
_CREWAIS_ATTRIBUTES = re.compile(
    r"_(flow|conversation|pending|turn|assistant|resolved|deferred|streaming|tool_action)_|conversational$"
)


def is_internal(cls: type) -> bool:
    """CrewAI writes its agents' loop and its memory as flows."""
    return any(each.__module__.startswith(_INTERNAL) for each in cls.__mro__)


class FlowStep(from_top.FrameworkStep):
    integration = "crewai"
    servable = False

    def __init__(self, kind: Kind, name: str, arguments: dict[str, Any], flow: Any) -> None:
        super().__init__(kind, name, arguments)
        self.flow = flow

    def picture(self) -> from_top.Picture:
        return pictures.of_flow(self.flow)

    @property
    def types(self) -> dict[str, Any]:  # type: ignore[override]
        state = self.flow.state
        fields = type(state).model_fields.items() if isinstance(state, BaseModel) else None
        kind = (
            input_type(STATE, {name: field.annotation for name, field in fields})
            if fields
            else dict[str, Any]
        )
        given = {INPUTS: dict[str, Any] | None, FEEDBACK: str}
        return {STATE: kind} | {name: given[name] for name in given if name in self.arguments}

    def state(self) -> dict[str, Any]:
        """By field, since CrewAI derives a class for it that has no name to be found by."""
        return {STATE: dict(self.flow.state)}

    def set_state(self, state: dict[str, Any]) -> None:
        live, new = self.flow.state, state[STATE]
        if isinstance(live, dict):
            for key in live.keys() - new.keys() - {"id"}:
                del live[key]
            live.update(new)
        else:
            vars(live).update({key: new[key] for key in new if key in type(live).model_fields})
            if live.model_extra is not None:
                live.model_extra.update({key: new[key] for key in new if key not in type(live).model_fields})

    def waits_for(self, result: Any) -> Any:
        if isinstance(result, HumanFeedbackPending):
            return {"message": result.context.message, "output": result.context.method_output}
        return None


class MethodStep(FlowStep):
    def __init__(self, flow: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._function = pictures.function_of(flow, name)
        names = (
            [each for each in signature_of(flow._methods[name]).parameters if each != "self"] if args else []
        )
        self.positional = ["result" if each == STATE else each for each in names[: len(args)]]
        super().__init__(Kind.NODE, name, dict(zip(self.positional, args, strict=True)) | kwargs, flow)

    @property
    def servable(self) -> bool:  # type: ignore[override]
        """Not if the flow keeps something outside its state, which the method may change."""
        flow = self.flow
        own = (vars(flow).keys() - Flow.model_fields.keys()) | (
            type(flow).__private_attributes__.keys() - Flow.__private_attributes__.keys()
        )
        return all(map(_CREWAIS_ATTRIBUTES.match, own))

    @property
    def output_type(self) -> Any:
        return hints(self._function).get("return", Any)

    @property
    def types(self) -> dict[str, Any]:  # type: ignore[override]
        known = hints(self._function)
        return {name: known.get(name, Any) for name in self.arguments} | {STATE: super().types[STATE]}


def kickoff(
    original: Callable[..., Any],
    flow: Any,
    inputs: Any = None,
    input_files: Any = None,
    from_checkpoint: Any = None,
    restore_from_state_id: Any = None,
    **rest: Any,
) -> Any:
    rest |= {"input_files": input_files, "restore_from_state_id": restore_from_state_id}
    if is_internal(type(flow)) or flow.stream or from_checkpoint is not None:
        return original(flow, inputs, from_checkpoint=from_checkpoint, **rest)
    bookkeeping.untraced(flow)
    step = FlowStep(Kind.GRAPH, "", {INPUTS: inputs}, flow)
    step.options = rest
    return from_top.arun(step, lambda given: original(flow, given[INPUTS], **rest))


def resume(original: Callable[..., Any], flow: Any, feedback: str = "") -> Any:
    bookkeeping.untraced(flow)
    step = FlowStep(Kind.GRAPH, "", {FEEDBACK: feedback}, flow)
    if pending := flow._pending_feedback_context:
        step.options = {PENDING: pending.to_dict()}
    return from_top.arun(step, lambda given: original(flow, given[FEEDBACK]))


def execute_method(
    original: Callable[..., Any], flow: Any, name: str, method: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """CrewAI keeps its books around the method, so it is the method that is served."""
    outer = from_top.enclosing()
    if not (isinstance(outer, FlowStep) and outer.flow is flow):
        return original(flow, name, method, *args, **kwargs)

    async def call(args: Any, kwargs: dict[str, Any]) -> Any:
        is_async = asyncio.iscoroutinefunction(method)
        result = await (method(*args, **kwargs) if is_async else asyncio.to_thread(method, *args, **kwargs))
        return await result if asyncio.iscoroutine(result) else result

    async def recorded(*args: Any, **kwargs: Any) -> Any:
        step = calls.describe(MethodStep, flow, name, args, kwargs)
        if step is None:
            return await call(args, kwargs)
        return await from_top.arun(
            step,
            lambda given: call([given[key] for key in step.positional], {key: given[key] for key in kwargs}),
        )

    return original(flow, name, recorded, *args, **kwargs)
