"""The places where LangGraph is wrapped. Each wrapper hands on exactly what it was given.

They are private to LangGraph, and nothing public shows a graph's channels or can skip a node.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

from langgraph.pregel import Pregel, _runner
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop
from langgraph.pregel._write import ChannelWrite

from flightreel.core import faults
from flightreel.debugging.state import this_process
from flightreel.integrations.graph_node import GRAPH_NODE
from flightreel.integrations.hooks import Hook
from flightreel.integrations.langgraph import names, needs, store, structure
from flightreel.integrations.langgraph.invocation import Invocation, note_builders
from flightreel.integrations.langgraph.task import TaskRun
from flightreel.recording import current_step, enabled

_ATTRIBUTE = "_flightreel"

# A loop is given its graph's nodes, but not the graph.
_graphs: WeakValueDictionary[int, structure.Graph] = WeakValueDictionary()


def _defaults(original: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
    _graphs[id(graph.nodes)] = graph
    chosen = original(graph, *args, **kwargs)
    if this_process.replay:
        from flightreel.integrations.langgraph import isolation

        return isolation.private_defaults(this_process.replay, graph, chosen)
    return chosen


def _validate(original: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
    """The last thing that compiling a graph does."""
    with faults.guard("noting where a graph is built"):
        note_builders(graph)
    return original(graph, *args, **kwargs)


def _new_invocation(loop: Any) -> Invocation | None:
    graph = _graphs.get(id(loop.nodes))
    return Invocation(graph, loop) if graph is not None and enabled() else None


def _begin(loop: Any) -> None:
    with faults.guard("starting to record a graph"):
        if invocation := _new_invocation(loop):
            invocation.start(loop.input)
            setattr(loop, _ATTRIBUTE, invocation)


def _first(original: Any, loop: Any, **kwargs: Any) -> Any:
    this_process.before_graph()
    if not this_process.replay or not (invocation := _new_invocation(loop)):
        _begin(loop)
        return original(loop, **kwargs)
    from flightreel.integrations.langgraph.restore import Restoration

    restoration = Restoration(this_process.replay, invocation)
    restoration.start()
    setattr(loop, _ATTRIBUTE, invocation)
    if not restoration.restored:
        return original(loop, **kwargs)
    original(loop, **{**kwargs, "updated_channels": None})
    # Graphs inside this one must not take the restoration for a resume of their own.
    loop.config[names.CONF].pop(names.RESUMING, None)
    return None  # so that every node's triggers are looked at


def _end(loop: Any, error: BaseException | None) -> None:
    if invocation := loop.__dict__.pop(_ATTRIBUTE, None):
        with faults.guard("recording a graph's end"):
            invocation.end(error)
        if invocation.restoration:
            invocation.restoration.ended(error)


def _failed_to_enter(loop: Any, error: BaseException) -> None:
    if not hasattr(loop, "status") and not this_process.replay:  # its checkpointer failed
        _begin(loop)
    _end(loop, error)


def _enter(original: Any, loop: Any) -> Any:
    try:
        return original(loop)
    except BaseException as error:
        _failed_to_enter(loop, error)
        raise


async def _aenter(original: Any, loop: Any) -> Any:
    try:
        return await original(loop)
    except BaseException as error:
        _failed_to_enter(loop, error)
        raise


def _exit(original: Any, loop: Any, exc_type: Any, exc_value: Any, traceback: Any) -> Any:
    try:
        suppressed = original(loop, exc_type, exc_value, traceback)
    except BaseException as error:
        _end(loop, error)
        raise
    _end(loop, exc_value)
    return suppressed


async def _aexit(original: Any, loop: Any, exc_type: Any, exc_value: Any, traceback: Any) -> Any:
    try:
        suppressed = await original(loop, exc_type, exc_value, traceback)
    except BaseException as error:
        _end(loop, error)
        raise
    _end(loop, exc_value)
    return suppressed


# The loop looks in its cache before it runs a superstep's tasks, even if it has no cache.


def _begin_superstep(loop: Any) -> None:
    if invocation := loop.__dict__.get(_ATTRIBUTE):
        try:
            invocation.begin_superstep()
        except Exception:
            if invocation.restoration:
                raise  # a replay must not go on unfaithfully
            faults.report("reading a graph's channels")


def _record_reuse(loop: Any, tasks: Any, source: str) -> None:
    if invocation := loop.__dict__.get(_ATTRIBUTE):
        with faults.guard("recording a reused result"):
            for task in tasks:
                run, marks = TaskRun(invocation, task), {names.REUSED: source}
                run.start(
                    {**marks, **invocation.restoration.reused(run)} if invocation.restoration else marks
                )
                run.reused()


def _match_cached(original: Any, loop: Any) -> Any:
    _begin_superstep(loop)
    if hits := original(loop):
        _record_reuse(loop, hits, "cache")
    return hits


async def _amatch_cached(original: Any, loop: Any) -> Any:
    _begin_superstep(loop)
    if hits := await original(loop):
        _record_reuse(loop, hits, "cache")
    return hits


def _accept_push(original: Any, loop: Any, *args: Any, **kwargs: Any) -> Any:
    pushed = original(loop, *args, **kwargs)
    if pushed and pushed.writes:
        _record_reuse(loop, [pushed], "checkpoint")
    return pushed


def _writing(writer: Any, value: Any) -> TaskRun | None:
    """The node whose result `writer` is about to write."""
    step = current_step()
    run = step.slots.get(GRAPH_NODE) if step else None
    try:
        return run if type(run) is TaskRun and run.writing(writer, value) else None
    except Exception:
        if this_process.replay:
            raise
        faults.report("reading a node's result")
        return None


def _write(original: Any, writer: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
    run = _writing(writer, input)
    result = original(writer, input, config, **kwargs)
    if run:
        run.written()
    return result


async def _awrite(original: Any, writer: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
    run = _writing(writer, input)
    result = await original(writer, input, config, **kwargs)
    if run:
        run.written()
    return result


def _prepare(task: Any, options: dict[str, Any]) -> TaskRun | None:
    """Starts the node's step, unless someone may still change or replace the node."""
    try:
        loop = options[names.CONF][names.CALL].keywords["schedule_task"].__self__
        if invocation := loop.__dict__.get(_ATTRIBUTE):
            run = TaskRun(invocation, task)
            if task.name == names.START:
                run.step = invocation.step  # only its router is the application's
            elif not (this_process.debugger or invocation.restoration):
                run.start()
            return run
    except Exception:
        if this_process.replay:
            raise
        faults.report("starting to record a node")
    return None


def _run(original: Any, task: Any, *args: Any, **options: Any) -> Any:
    run = _prepare(task, options)
    if run is None:
        return original(task, *args, **options)
    if run.step is None:
        from flightreel.integrations.langgraph.pausable_node import run_pausable

        return run_pausable(run, original, args, options)
    try:
        with run.step:
            result = original(task, *args, **options)
    except BaseException as error:
        run.end(None, error)
        raise
    run.end(result, None)
    return result


async def _arun(original: Any, task: Any, *args: Any, **options: Any) -> Any:
    run = _prepare(task, options)
    if run is None:
        return await original(task, *args, **options)
    if run.step is None:
        from flightreel.integrations.langgraph.pausable_node import arun_pausable

        return await arun_pausable(run, original, args, options)
    try:
        with run.step:
            result = await original(task, *args, **options)
    except BaseException as error:
        run.end(None, error)
        raise
    run.end(result, None)
    return result


HOOKS = [
    Hook(Pregel, "validate", _validate),
    Hook(Pregel, "_defaults", _defaults, "config"),
    Hook(PregelLoop, "_first", _first, "updated_channels"),
    Hook(PregelLoop, "accept_push", _accept_push, "task"),
    Hook(SyncPregelLoop, "__enter__", _enter),
    Hook(SyncPregelLoop, "__exit__", _exit, "exc_value"),
    Hook(SyncPregelLoop, "match_cached_writes", _match_cached),
    Hook(AsyncPregelLoop, "__aenter__", _aenter),
    Hook(AsyncPregelLoop, "__aexit__", _aexit, "exc_value"),
    Hook(AsyncPregelLoop, "amatch_cached_writes", _amatch_cached),
    Hook(ChannelWrite, "invoke", _write, "input"),
    Hook(ChannelWrite, "ainvoke", _awrite, "input"),
    Hook(_runner, "run_with_retry", _run, "configurable"),
    Hook(_runner, "arun_with_retry", _arun, "configurable"),
    *store.HOOKS,
    *needs.NEEDS,
]
