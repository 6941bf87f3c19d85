"""Subprocesses: `subprocess`, asyncio's, and `os.system`."""

import asyncio
import json
import os
import subprocess
import sys
from functools import partial
from typing import Any

from flightreel import calls
from flightreel.calls.callers import called_from
from flightreel.integrations.effects.effect import Answered, Effect, guarding
from flightreel.integrations.hooks import Hook


def _effect(command: Any) -> Effect:
    if isinstance(command, str | bytes | os.PathLike):
        command = os.fsdecode(command)
        words = command.split()
    else:
        words = command = [os.fsdecode(word) for word in command]
    program = os.path.basename(words[0]) if words else ""
    return Effect(f"subprocess {program}", {"command": command}, also=["subprocess"])


def _printing(answer: Any) -> list[str]:
    """A command that only prints a person's answer, so that pipes and waits work as usual."""
    text = answer if isinstance(answer, str) else "" if answer is None else json.dumps(answer)
    return [sys.executable, "-ISc", "import os, sys; sys.stdout.buffer.write(os.fsencode(sys.argv[1]))", text]


def _popen(init: Any, process: Any, /, *positional: Any, **kwargs: Any) -> Any:
    start = partial(init, process)
    # asyncio's start was decided on before it came here, without blocking its loop.
    if not guarding() or called_from("asyncio.base_subprocess."):
        return start(*positional, **kwargs)

    def popen(args: Any, *rest: Any, **options: Any) -> None:
        result = calls.run(_effect(args), lambda request: start(request["command"], *rest, **options))
        if isinstance(result, Answered):
            start(_printing(result.value), *rest, **options | {"shell": False, "executable": None})

    return popen(*positional, **kwargs)


def _system(system: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not guarding():
        return system(*args, **kwargs)
    result = calls.run(_effect(*args, **kwargs), lambda request: system(request["command"]))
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


HOOKS = [
    Hook(subprocess.Popen, "__init__", _popen),
    Hook(os, "system", _system),
    Hook(asyncio.BaseEventLoop, "subprocess_exec", _guarded_spawn),
    Hook(asyncio.BaseEventLoop, "subprocess_shell", _guarded_spawn),
]
