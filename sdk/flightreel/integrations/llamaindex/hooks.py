"""Where the framework starts a run and a step, and what a step does with its context."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from workflows import Context, Workflow
from workflows.context.state_store import InMemoryStateStore, _InMemoryStateStorage
from workflows.decorators import StepConfig
from workflows.errors import WorkflowCancelledByUser
from workflows.events import WorkflowCancelledEvent
from workflows.plugins.basic import BasicRuntime, basic_runtime  # it takes the hooked functions by name
from workflows.runtime.types import step_function
from workflows.runtime.types.results import StepWorkerStateContextVar, WaitingForEvent

from flightreel import calls, values
from flightreel.core import faults
from flightreel.core.errors import Refused, ReplayStopped
from flightreel.core.signatures import signature_of
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.llamaindex import events
from flightreel.integrations.llamaindex.steps import ANSWER, ASKED, DURABLE, Run, Step, Waiting
from flightreel.recording import LiveStep, current_step, enabled

ROOT: Slot[tuple[Run, LiveStep]] = Slot()
"""On the session: the first workflow that it has run."""
_STEP = "_flightreel_step"  # on the context that a step is given, while it runs


def is_agent(workflow: Any) -> bool:
    cls = workflow if isinstance(workflow, type) else type(workflow)
    return any(base.__module__.startswith("llama_index.core.agent.workflow.") for base in cls.__mro__)


def describe(workflow: Any, start: Any, store: Any = None, broker: Any = None) -> Run:
    if not is_agent(workflow):
        return Run(workflow, start, store, broker)
    from flightreel.integrations.llamaindex.agents import AgentRun  # workflows are also used alone

    return AgentRun(workflow, start, store, broker)


def _run(original: Callable[..., Any], workflow: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Another runtime may store the run and its events, so a replay uses the one that stores nothing."""
    if type(workflow.runtime) is not BasicRuntime:
        this_process.before_graph()
        if this_process.replay:
            _set_for_replay(workflow, "_runtime", basic_runtime)
    return original(workflow, *args, **kwargs)


def _set_for_replay(workflow: Any, name: str, value: Any) -> None:
    assert this_process.replay
    this_process.replay.resources.callback(object.__setattr__, workflow, name, getattr(workflow, name))
    object.__setattr__(workflow, name, value)


def _create_run_function(original: Callable[..., Any], workflow: Any, *args: Any, **kwargs: Any) -> Any:
    real = original(workflow, *args, **kwargs)

    async def run_workflow(init_state: Any, start_event: Any = None, tags: Any = None) -> Any:
        if not (enabled() or this_process.guarded()):
            return await real(init_state, start_event, tags)
        context = Context._create_internal(workflow)
        run = calls.describe(lambda: describe(workflow, start_event, context.store, init_state))
        if run is None:
            return await real(init_state, start_event, tags)

        async def start(arguments: dict[str, Any]) -> Any:
            if (replay := this_process.replay) and (step := current_step()):
                replay.slots.setdefault(ROOT, (run, step))
                _require_store(step)
                _lift_timeout(workflow)
            try:
                return await real(init_state, run.start_event(arguments), tags)
            except WorkflowCancelledByUser as cancelled:
                return cancelled

        with faults.guard("reading an agent's memory"):
            await run.read_more()
        try:
            result = await from_top.arun(run, start)
        except ReplayStopped:
            # Or whoever reads the run's events would wait for ever.
            await workflow.runtime.get_internal_adapter(workflow).write_to_event_stream(
                WorkflowCancelledEvent()
            )
            raise
        if isinstance(result, WorkflowCancelledByUser):
            raise result
        return result

    return run_workflow


def _require_store(step: LiveStep) -> None:
    replay = this_process.replay
    if (
        replay
        and replay.recording
        and step.recorded
        and DURABLE in replay.recording.detail(step.recorded).entry
    ):
        replay.stop(
            Refused(
                f"{step.recorded.name} kept its store in a durable runtime, which is not recorded. "
                "Only runs whose store is in memory can be replayed."
            )
        )


def _lift_timeout(workflow: Any) -> None:
    """The time for which a replay waits for a person must not count. A run that timed out does so again."""
    step, replay = current_step(), this_process.replay
    assert replay
    error = (
        replay.recording.detail(step.recorded).state.error
        if replay.recording and step and step.recorded
        else ""
    )
    if (replay.attended or replay.pdb) and "WorkflowTimeoutError" not in (error or ""):
        _set_for_replay(workflow, "_timeout", None)


async def _bind_step(original: Callable[..., Any], **given: Any) -> Any:
    """The framework binds a step's arguments, and calls what it gets on its loop or in a thread."""
    bound, run = await original(**given), from_top.enclosing()
    if not isinstance(run, Run):
        return bound
    step = calls.describe(_describe_step, run, bound, given["step_config"], given["event"])
    if step is None:
        return bound
    context = given["context"]

    def start(arguments: dict[str, Any]) -> Any:
        setattr(context, _STEP, step)
        return bound.func(**step.keywords(arguments))

    async def astart(arguments: dict[str, Any]) -> Any:
        # The framework's own wrapper returns None for these two, and raises them later.
        result, task = await start(arguments), asyncio.current_task()
        if result is None and task and task.cancelling():
            raise asyncio.CancelledError
        return step.waiting or result

    def end(result: Any) -> Any:
        vars(context).pop(_STEP, None)
        for event in result if isinstance(result, list) else [result]:
            run.note(event)
        return None if isinstance(result, Waiting) else result

    async def arun() -> Any:
        return end(await from_top.arun(step, astart))

    return arun if inspect.iscoroutinefunction(bound.func) else lambda: end(from_top.run(step, start))


def _describe_step(run: Run, bound: "partial[Any]", config: Any, event: Any) -> Step | None:
    state = StepWorkerStateContextVar.get().state
    run.note(event)
    for waiter in state.collected_waiters:
        run.note(waiter.resolved_event, ANSWER)
    # How often a step is started while it collects events is a matter of timing. Its first visit and the
    # one that completes the collection are nodes.
    if (expected := run.collecting.get(state.step_name)) and type(event) in expected:
        missing = expected - Counter(map(type, state.collected_events.get("default", ())))
        if missing != Counter([type(event)]):
            return None
    return run.node(state.step_name, config, bound.keywords)


def _collect_events(
    original: Callable[..., Any], context: Any, ev: Any, expected: list[type], buffer_id: str | None = None
) -> Any:
    collected = original(context, ev, expected, buffer_id)
    if isinstance(step := vars(context).get(_STEP), Step):
        step.has_other_effects = True
        if collected is None and buffer_id is None:
            step.run.collecting[step.name] = Counter(expected)
        else:
            step.run.collecting.pop(step.name, None)
    return collected


def _send_event(original: Callable[..., Any], context: Any, message: Any, step: str | None = None) -> None:
    original(context, message, step)
    if sender := vars(context).get(_STEP):
        sender.sent.append([message, step])
        sender.run.note(message)


def _write_event(original: Callable[..., Any], context: Any, ev: Any) -> None:
    original(context, ev)
    if step := vars(context).get(_STEP):
        step.has_other_effects = True
        step.run.note(ev)


async def _wait_for_event(original: Callable[..., Any], context: Any, *args: Any, **kwargs: Any) -> Any:
    step: Step | None = vars(context).get(_STEP)
    if step is None:
        return await original(context, *args, **kwargs)
    wait = dict(signature_of(original).bind(context, *args, **kwargs).arguments)
    del wait["self"]
    step.has_other_effects = True
    inner = current_step()
    if inner and inner.call and hasattr(inner.call.call, "waits"):
        inner.call.call.waits.append(wait | {"event_type": values.type_name(wait["event_type"])})
    try:
        return await original(context, *args, **kwargs)
    except WaitingForEvent:
        step.run.note(question := wait.get("waiter_event"), ASKED)
        step.run.awaited = wait["event_type"], wait.get("requirements") or {}
        step.waiting = Waiting(events.shown(question) or {"waits_for": wait["event_type"].__name__})
        raise


HOOKS = [
    Hook(Workflow, "run", _run),
    Hook(step_function, "create_workflow_run_function", _create_run_function, "workflow"),
    Hook(step_function, "partial", _bind_step, "func step_config event context"),
    Hook(Context, "collect_events", _collect_events, "ev expected buffer_id"),
    Hook(Context, "send_event", _send_event, "message step"),
    Hook(Context, "write_event_to_stream", _write_event, "ev"),
    Hook(Context, "wait_for_event", _wait_for_event, "event_type waiter_event"),
    Needs(Context, "_create_internal"),
    Needs(Workflow, "_get_steps_from_class _start_event_class _timeout _runtime runtime"),
    Needs(StepConfig, "accepted_events return_types context_parameter resources is_fan_out"),
    Needs(InMemoryStateStore, "_memory_storage"),
    Needs(_InMemoryStateStorage, "_record"),
]
