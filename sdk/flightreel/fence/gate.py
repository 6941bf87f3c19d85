"""What may pass the fence at this moment, and keeping the kernel's part told of it."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType

from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Kind
from flightreel.fence.kernel.board import (
    ACTIVITY,
    CLOSED,
    MARK_LIMIT,
    OPENING,
    Board,
    Passage,
    mark,
)
from flightreel.recording.context import current_step, outside_run
from flightreel.replay.mode import Mode

if sys.platform != "win32":
    import resource  # not later, since a finalizer may pass the fence when Python can import no more

_QUIET_SECONDS, _MOST_QUIET_WAITS = 0.03, 30
# Frames that act for whoever called them.
_CARRIERS = (
    "flightreel.fence.",
    "flightreel.integrations.hooks.",
    "flightreel.integrations.effects.",
    "flightreel.integrations.files.",
)
_OUR_LIBRARIES = frozenset({"urllib3", "click", "platformdirs"})
_OURS = ("flightreel.", "flightreel_collector.", "flightreel_web.")
# These call the application's functions, and one of those may be the standard library's own.
_CALLING_OUT = tuple(
    f"flightreel.{name}."
    for name in ("integrations", "calls", "engine", "replay", "debugging", "recording.context")
)


@dataclass
class Gate:
    closed: bool = False
    """False while the application starts, when it may open its connections and stores."""
    board: Board | None = None
    """Set where the kernel's part is in force."""
    owner: int | None = None
    """The process whose rules the kernel applies to this one."""
    marked: bool = False
    """Whether the supervisor is to look at this process at all."""
    parents_board: Board | None = None
    """Set in a forked child. Nobody would see its scratch or its questions, so it is left to the kernel."""
    openings: list[Passage] = field(default_factory=list)
    """One for each piece of live work under way that threads outside any step may be working for."""
    lock: threading.RLock = field(default_factory=threading.RLock)


class _ThisThread(threading.local):
    scopes = 0


gate = Gate()
_thread = _ThisThread()
_passing = ContextVar("flightreel.passing", default=False)


def kernel_in_force() -> bool:
    """Whether the kernel stops what native code does in this process's replays."""
    return gate.board is not None


@contextmanager
def passing() -> Iterator[None]:
    """For a known client's own work that is no call: its sockets and files are the real ones."""
    token = _passing.set(True)
    enter(Passage.EVERYTHING)
    try:
        yield
    finally:
        _passing.reset(token)
        leave(Passage.EVERYTHING)


def passage() -> Passage:
    """What the code that is running may do, by the nearest call around it."""
    if _passing.get() or outside_run.get():
        return Passage.EVERYTHING
    step = current_step()
    if step is None:
        return Passage.UNKNOWN
    while step and not step.call:
        step = step.parent
    if not (step and step.call) or step.call.mode is Mode.NODE:
        return Passage.NOTHING
    reading_tool = step.call.mode is Mode.READ and step.kind is Kind.TOOL
    return Passage.NETWORK if reading_tool else Passage.EVERYTHING


def is_approved() -> bool:
    """Whether a rule or a person has let the running code act. A read or a model call is merely live."""
    if _passing.get() or outside_run.get():
        return True
    step = current_step()
    while step and (not step.call or step.kind is Kind.MODEL):
        step = step.parent
    return bool(step and step.call and step.call.mode is Mode.LIVE)


def is_own_work() -> bool:
    """Whether it is flightreel that writes or sends: to its spool, its collector or a report."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = f"{frame.f_globals.get('__name__')}."
        package = module.partition(".")[0]
        if not (
            package in sys.stdlib_module_names or package in _OUR_LIBRARIES or module.startswith(_CARRIERS)
        ):
            return works_for_us(module)
        frame = frame.f_back
    return False


def works_for_us(module: str) -> bool:
    """False of our modules that call the application's functions, as for `to_thread(subprocess.run, ...)`."""
    return module.startswith(_OURS) and not module.startswith(_CALLING_OUT)


def enter(opening: Passage | None) -> None:
    """This thread has entered a step, or other work that changes what it may do."""
    _thread.scopes += 1
    if opening:
        add_opening(opening)
    _tell_kernel()


def add_opening(opening: Passage) -> None:
    with gate.lock:
        gate.openings.append(opening)
        publish()


def leave(opening: Passage | None) -> None:
    _thread.scopes = max(_thread.scopes - 1, 0)
    if opening:
        with gate.lock:
            gate.openings.remove(opening)
            publish()
    _tell_kernel()


@contextmanager
def thread_may(allowed: Passage) -> Iterator[None]:
    """For a system call that Python's part has judged. No other thread gains by it."""
    board, thread = gate.board, threading.get_native_id()
    if board is None:
        yield
        return
    before = board.passage(thread)
    board.set_passage(thread, allowed)
    try:
        yield
    finally:
        if gate.board:
            board.set_passage(thread, before)


def publish() -> None:
    if gate.owner is None:
        return
    with gate.lock:
        opening = max(gate.openings, default=Passage.NOTHING)
        if board := gate.board:
            board.bytes[CLOSED], board.bytes[OPENING] = gate.closed, opening
        limit = mark(gate.owner, live=opening is Passage.EVERYTHING)
        unlimited = resource.RLIM_INFINITY
        resource.setrlimit(MARK_LIMIT, (limit if gate.marked else unlimited, unlimited))


def wait_for_native_threads() -> None:
    """A client such as ZeroMQ sends from a thread of its own, just after the call that asked it to."""
    board = gate.board
    if board and len(os.listdir("/proc/self/task")) > threading.active_count():
        for _ in range(_MOST_QUIET_WAITS):
            seen = board.bytes[ACTIVITY]
            time.sleep(_QUIET_SECONDS)
            if seen == board.bytes[ACTIVITY]:
                return


def _tell_kernel() -> None:
    if board := gate.board:
        known = _thread.scopes and not in_native_loop()
        board.set_passage(threading.get_native_id(), passage() if known else Passage.UNKNOWN)


def in_native_loop() -> bool:
    """uvloop changes tasks without our seeing it, so its thread has no passage of its own."""
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return bool(asyncio and loop and not isinstance(loop, asyncio.BaseEventLoop))


def _after_fork() -> None:
    if gate.marked and gate.board:
        gate.parents_board = gate.board
    if not gate.marked or Passage.EVERYTHING in gate.openings:
        gate.owner = None  # it is live for good
    gate.board, gate.lock = None, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
