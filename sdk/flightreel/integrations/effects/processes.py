"""Child processes, however Python starts them. One that is let run is live, with all that it does."""

import asyncio
import json
import multiprocessing.process
import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from shlex import quote
from typing import Any

from flightreel import calls, fence
from flightreel.calls.callers import called_from
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.fence import changes
from flightreel.fence.disk import disk
from flightreel.fence.gate import gate, is_own_work
from flightreel.integrations.effects.effect import Answered, Effect, guarding
from flightreel.integrations.hooks import Hook
from flightreel.recording import current_step
from flightreel.recording.context import outside_run
from flightreel.replay.mode import Mode, mode_within
from flightreel.schema.replays import Caveat

_FILES_NAMED = 3
_GIT_QUESTIONS = ("rev-parse", "version", "--version")
_APPROVED_POOLS: Slot[list[object]] = Slot()


def _effect(command: Any, *, fixed: bool = False) -> Effect:
    if isinstance(command, str | bytes | os.PathLike):
        command = os.fsdecode(command)
        words = command.split()
    else:
        words = command = [os.fsdecode(word) for word in command]
    program = os.path.basename(words[0]) if words else ""
    return Effect(f"subprocess {program}", {"command": command}, also=["subprocess"], fixed=fixed)


def _printing(answer: Any) -> list[str]:
    """A command that only prints a person's answer, so that pipes and waits work as usual."""
    text = answer if isinstance(answer, str) else "" if answer is None else json.dumps(answer)
    return [sys.executable, "-ISc", "import os, sys; sys.stdout.buffer.write(os.fsencode(sys.argv[1]))", text]


def _live(start: Any, /, *args: Any, **kwargs: Any) -> Any:
    _note_unseen_files()
    with fence.passing():
        return start(*args, **kwargs)


def _note_unseen_files() -> None:
    """A child that checks a file which the replay has written would check yesterday's."""
    session, step = this_process.replay, current_step()
    if session and step and (files := changes.written_files(disk())):
        named = ", ".join(files[:_FILES_NAMED])
        more = f" and {len(files) - _FILES_NAMED} more" * (len(files) > _FILES_NAMED)
        session.note(
            Caveat(
                kind="live_read",
                name="subprocess",
                detail=f"It saw the real files, without the replay's changes to {named}{more}.",
                advice=f"To hand it one, pass --allow {quote('file ' + files[0])}.",
                step_id=step.id,
            )
        )


def _unheld() -> Any:
    """A transport's server and our own commands are live. The kernel watches any other such child."""
    is_live = this_process.guarded() and (not calls.is_intercepted(Kind.OTHER) or is_own_work())
    return fence.passing() if is_live else nullcontext()


def _asks_for_version(args: Any = None, *rest: Any, **options: Any) -> bool:
    """Logfire and GitPython ask git as they start. The kernel still watches that child."""
    if current_step() or rest or options.get("shell") or options.get("executable"):
        return False
    return isinstance(args, list | tuple) and len(args) > 1 and args[0] == "git" and args[1] in _GIT_QUESTIONS


def _popen(init: Any, process: Any, /, *positional: Any, **kwargs: Any) -> Any:
    start = partial(_live, init, process)
    if not guarding() or _asks_for_version(*positional, **kwargs):
        if mode_within(current_step()) is Mode.LIVE and calls.is_intercepted(Kind.OTHER):
            _note_unseen_files()
        with _unheld():
            return init(process, *positional, **kwargs)
    if called_from(
        "langsmith.env."
    ):  # its `git describe --dirty` rewrites git's index, and it can do without
        raise PermissionError("A replay does not run git for LangSmith.")
    # asyncio's start was decided on before it came here, without blocking its loop.
    if called_from("asyncio.base_subprocess."):
        return start(*positional, **kwargs)

    def popen(args: Any, *rest: Any, **options: Any) -> None:
        result = calls.run(_effect(args), lambda request: start(request["command"], *rest, **options))
        if isinstance(result, Answered):
            start(_printing(result.value), *rest, **options | {"shell": False, "executable": None})

    return popen(*positional, **kwargs)


def _system(system: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not guarding():
        return system(*args, **kwargs)
    result = calls.run(_effect(*args, **kwargs), lambda request: _live(system, request["command"]))
    return 0 if isinstance(result, Answered) else result


async def _spawn(spawn: Any, loop: Any, args: Any, options: Any) -> Any:
    protocol, *words = args
    shell = spawn.__name__ == "subprocess_shell"

    def start(request: Any) -> Any:
        command = request["command"]
        return spawn(loop, protocol, *([command] if shell else command), **options)

    result = await calls.arun(_effect(words[0] if shell else words), start)
    if not isinstance(result, Answered):
        return result
    with calls.unrecorded():
        return await loop.subprocess_exec(
            protocol, *_printing(result.value), **options | {"executable": None}
        )


def _guarded_spawn(spawn: Any, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _spawn(spawn, loop, args, kwargs) if guarding() else spawn(loop, *args, **kwargs)


def _hold(command: Any) -> bool:
    """False where it has been decided on above, or is not the application's."""
    held = guarding() and not called_from("subprocess.", "multiprocessing.")
    if held:
        calls.run(_effect(command, fixed=True), lambda _: None)
    return held


def _start_process(start: Any, process: Any) -> Any:
    if not (gate.closed and guarding()):  # a pool that starts at import is under the fence's rules
        return start(process)
    step, pool = current_step(), _pool_of(process)
    approved = step.slots.setdefault(_APPROVED_POOLS, []) if step else []
    if pool is None or pool not in approved:
        calls.run(_effect(["multiprocessing"], fixed=True), lambda _: None)
        approved.append(pool)
    with calls.unrecorded():  # a forked child does all its work in here
        return start(process)


def _pool_of(process: Any) -> object | None:
    """A pool's workers are all given its queue."""
    module = getattr(getattr(process, "_target", None), "__module__", None)
    return process._args[0] if module in ("multiprocessing.pool", "concurrent.futures.process") else None


def _fork(fork: Any) -> Any:
    if not _hold(["fork"]):
        return fork()
    result = _live(fork)
    if (result[0] if isinstance(result, tuple) else result) == 0:
        outside_run.set(True)
    return result


def _execute(execute: Any, /, path: Any, argv: Any, *args: Any, **kwargs: Any) -> Any:
    command = [str(path) if isinstance(path, int) else path, *list(argv)[1:]]
    start = partial(_live, execute) if _hold(command) else execute
    return start(path, argv, *args, **kwargs)


HOOKS = [
    Hook(multiprocessing.process.BaseProcess, "start", _start_process),
    *(Hook(os, name, _fork) for name in ("fork", "forkpty") if hasattr(os, name)),
    *(
        Hook(os, name, _execute)
        for name in ("posix_spawn", "posix_spawnp", "execv", "execve")
        if hasattr(os, name)
    ),
    Hook(subprocess.Popen, "__init__", _popen),
    Hook(os, "system", _system),
    Hook(asyncio.BaseEventLoop, "subprocess_exec", _guarded_spawn),
    Hook(asyncio.BaseEventLoop, "subprocess_shell", _guarded_spawn),
]
