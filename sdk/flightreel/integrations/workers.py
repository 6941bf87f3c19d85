"""Tells a worker, which takes job after job from whoever has one, from a thread that does one thing."""

import collections
import dis
import functools
import queue
import threading
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

_TAKES = frozenset({"get", "get_nowait", "pop", "popleft"})
_RECEIVES = frozenset({"accept", "blpop", "brpop", "blmove", "xread", "xreadgroup", "receive_message"})
_SERVES = frozenset({"serve_forever", "run_forever", "start_consuming", "run_pending"})
_CALLS_DEEP = 3


def is_worker(thread: threading.Thread) -> bool:
    """Whether its function loops over jobs that come by a way on which they cannot be followed."""
    target = vars(thread).get("_target") or thread.run
    given = [*vars(thread).get("_args", ()), *vars(thread).get("_kwargs", {}).values()]
    if isinstance(target, functools.partial):
        given += target.args
        target = target.func
    owner = target.__self__ if isinstance(target, MethodType) else None
    function = target.__func__ if isinstance(target, MethodType) else target
    if not isinstance(function, FunctionType):
        return False
    names = function.__code__.co_names
    if not _SERVES.isdisjoint((function.__name__, *names)):
        return True
    if not _is_endless(function.__code__):
        return False
    if not _RECEIVES.isdisjoint(names):
        return True
    if _TAKES.isdisjoint(names):
        return False
    shared = [
        scope.get(name) for scope in (function.__globals__, getattr(owner, "__dict__", {})) for name in names
    ]
    # A pool that a step starts, feeds and joins keeps its jobs in local variables.
    local = [*given, *_closed_over(function)] if thread.daemon else []
    waits = not {"wait", "wait_for", "acquire"}.isdisjoint(names)
    return any(_is_channel(each) or (waits and type(each) is list) for each in (*shared, *local))


def never_ends(thread: threading.Thread) -> bool:
    """Whether it is a daemon whose function loops for as long as it is wanted."""
    target = vars(thread).get("_target") or type(thread).run
    code = getattr(getattr(target, "func", target), "__code__", None)
    return is_worker(thread) or bool(thread.daemon and code and _is_endless(code))


def in_loop(frame: FrameType | None) -> bool:
    """Whether this call, or one just above it, is made again and again."""
    for _ in range(_CALLS_DEEP):
        if frame is None:
            break
        if any(first <= frame.f_lasti <= last for first, last, _ in _loops(frame.f_code)):
            return True
        frame = frame.f_back
    return False


def _is_channel(value: Any) -> bool:
    cls = type(value)
    return cls in (queue.SimpleQueue, collections.deque) or cls.__module__ == "multiprocessing.queues"


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            continue


def _is_endless(code: CodeType) -> bool:
    """A `while`, or `for job in iter(jobs.get, None)`."""
    return any(not counted or "iter" in code.co_names for _, _, counted in _loops(code))


@functools.lru_cache(maxsize=256)
def _loops(code: CodeType) -> list[tuple[int, int, bool]]:
    """The first and last offset of each loop, and whether it is a `for`."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    return [
        (
            jump.argval,
            jump.offset,
            next(e for e in instructions if e.offset >= jump.argval).opname == "FOR_ITER",
        )
        for jump in instructions
        if "JUMP_BACKWARD" in jump.opname and jump.opname != "JUMP_BACKWARD_NO_INTERRUPT"
    ]
