"""redis-py, sync and async. A command is one call, and so is a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores import redis_commands as commands
from flightreel.integrations.data.stores.call import StoreCall, drive, make
from flightreel.integrations.data.stores.methods import is_wanted
from flightreel.integrations.data.stores.setup import set_up
from flightreel.integrations.hooks import Hook, Needs

_UNSENT_WATCHES = "_flightreel_watches"
_RAN_SCRIPT = "_flightreel_ran_script"
_SETTING_UP = frozenset({"PING", "CLIENT SETINFO", "MODULE LIST", "FT._LIST", "FT.CREATE", "SCRIPT LOAD"})
_STAND_INS = {"PING": True, "CLIENT SETINFO": True, "FT.CREATE": "OK"}


class _RedisCall(StoreCall):
    def __init__(self, name: str, request: dict[str, Any], client: Any, *, read_only: bool) -> None:
        super().__init__(f"redis {name}", request, system="redis", read_only=read_only)
        self.client = client
        if client.connection_pool.connection_kwargs.get("decode_responses"):
            self.state = {"decode_responses": True}

    def is_receipt(self, result: Any) -> bool:
        results = result if type(result) is list else [result]
        return not self.read_only and all(each is None or isinstance(each, int | float) for each in results)

    def _watch_after_all(self) -> Steps[None]:
        """A WATCH that was served must guard the transaction that now goes live."""
        if keys := vars(self.client).pop(_UNSENT_WATCHES, None):
            yield self.client.immediate_execute_command("WATCH", *keys)


class CommandCall(_RedisCall):
    uneditable = ("command",)

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.command = command = commands.text_of(args[0]).upper()
        request = {"command": command, "arguments": commands.shown(command, args[1:])}
        super().__init__(_name(command), request, client, read_only=commands.is_read(command, args[1:]))
        self._method, self._args, self._options = method, args, options
        # A script that has just run live may have to be loaded for real.
        self._needed = command == "SCRIPT LOAD" and vars(client).pop(_RAN_SCRIPT, False)
        self.sets_up = command in _SETTING_UP and not self._needed
        if cast := options.get("score_cast_func"):
            self.state = {**(self.state or {}), "scores": getattr(cast, "__name__", "")}

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        yield from self._watch_after_all()
        if this_process.replay and self.command.startswith("EVALSHA"):
            vars(self.client)[_RAN_SCRIPT] = True
        return (yield self._method(self.client, self._args[0], *self._arguments(), **self._options))

    def _arguments(self) -> Sequence[Any]:
        return commands.given(self.request["arguments"]) if self.edited else self._args[1:]

    def can_serve(self, output: Json) -> bool:
        return not self._needed and super().can_serve(output)

    def stand_in(self) -> Steps[Any]:
        if self.command not in _STAND_INS:
            raise NotImplementedError
        return (yield _STAND_INS[self.command])

    def fields(self, result: Any) -> dict[str, Any]:
        return super().fields(commands.masked_result(self.command, self._arguments(), result))

    def to_request(self, edit: Json) -> Any:
        request = super().to_request(edit)
        if not isinstance(request.get("arguments"), list):
            raise ValueError("arguments must be a list")
        if self.read_only and not commands.is_read(self.command, request["arguments"]):
            raise ValueError("a read cannot be edited into a write")
        return request


class PipelineCall(_RedisCall):
    def __init__(self, execute: Callable[[], Any], pipeline: Any, raises: bool) -> None:
        self._queued = [(commands.text_of(args[0]).upper(), args[1:]) for args, _ in pipeline.command_stack]
        listed = [[command, *commands.shown(command, arguments)] for command, arguments in self._queued]
        atomic = pipeline.explicit_transaction or getattr(pipeline, "is_transaction", pipeline.transaction)
        read_only = all(commands.is_read(*each) for each in self._queued)
        request = {"commands": listed} if raises else {"commands": listed, "raise_on_error": False}
        super().__init__("MULTI" if atomic else "PIPELINE", request, pipeline, read_only=read_only)
        self._execute = execute

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        yield from self._watch_after_all()
        if self.edited:
            self.client.command_stack = [
                ((args[0], *commands.given(edited[1:])), options)
                for (args, options), edited in zip(
                    self.client.command_stack, request["commands"], strict=True
                )
            ]
        return (yield self._execute())

    def fields(self, result: Any) -> dict[str, Any]:
        if type(result) is list and len(result) == len(self._queued):
            result = [
                commands.masked_result(*asked, each) for asked, each in zip(self._queued, result, strict=True)
            ]
        return super().fields(result)

    def to_request(self, edit: Json) -> Any:
        request = super().to_request(edit)
        edited: Sequence[Any] = request.get("commands") or ()
        if [each[:1] for each in edited] != [[command] for command, _ in self._queued]:
            raise ValueError("only the arguments of a pipeline's commands can be edited")
        if self.read_only and not all(commands.is_read(each[0], each[1:]) for each in edited):
            raise ValueError("a read cannot be edited into a write")
        return request


def _name(command: str) -> str:
    """A whole command line may be passed as one text, with its values."""
    first, *rest = command.split() or [""]
    return command if len(rest) == 1 and first in _CONTAINERS else first


_CONTAINERS = frozenset(
    {"ACL", "CLIENT", "CLUSTER", "CONFIG", "FUNCTION", "MEMORY", "MODULE", "SCRIPT", "XGROUP", "XINFO"}
)


def _command(is_async: bool, method: Any, client: Any, /, *args: Any, **options: Any) -> Any:
    wanted = args and is_wanted(sets_up=type(args[0]) is str and args[0] in _SETTING_UP)
    call = calls.describe(CommandCall, method, client, args, options) if wanted else None
    if call is None:
        return method(client, *args, **options)
    if call.sets_up:
        return drive(set_up(call, is_async), is_async)
    if this_process.replay and hasattr(client, "watching"):
        return drive(_watching(call, args[1:], is_async), is_async)
    return make(call, is_async)


def _watching(call: CommandCall, keys: Sequence[Any], is_async: bool) -> Steps[Any]:
    result = yield make(call, is_async)
    if not call.ran and call.command in ("WATCH", "UNWATCH"):
        pipeline = call.client
        pipeline.watching = call.command == "WATCH"
        earlier = vars(pipeline).pop(_UNSENT_WATCHES, ())
        if pipeline.watching:
            vars(pipeline)[_UNSENT_WATCHES] = (*earlier, *keys)
    return result


def _execute(is_async: bool, execute: Any, pipeline: Any, raise_on_error: bool = True) -> Any:
    real = partial(execute, pipeline, raise_on_error)
    wanted = (pipeline.command_stack or pipeline.watching) and is_wanted()
    call = calls.describe(PipelineCall, real, pipeline, raise_on_error) if wanted else None
    return drive(_executed(call, is_async), is_async) if call else real()


def _executed(call: PipelineCall, is_async: bool) -> Steps[Any]:
    try:
        return (yield make(call, is_async))
    finally:
        if not call.ran:
            yield call.client.reset()


def _reset(is_async: bool, reset: Any, pipeline: Any) -> Any:
    """It says UNWATCH on its own."""
    vars(pipeline).pop(_UNSENT_WATCHES, None)
    if not (this_process.guarded() and pipeline.watching and pipeline.connection):
        return reset(pipeline)

    def steps() -> Steps[None]:
        with calls.unrecorded():
            yield reset(pipeline)

    return drive(steps(), is_async)


def _hooks(module: Any, *, is_async: bool) -> list[Hook | Needs]:
    return [
        Hook(module.Redis, "execute_command", partial(_command, is_async)),
        Hook(module.Pipeline, "immediate_execute_command", partial(_command, is_async)),
        Hook(module.Pipeline, "execute", partial(_execute, is_async), takes="raise_on_error"),
        Hook(module.Pipeline, "reset", partial(_reset, is_async)),
        Needs(module.Pipeline, "command_stack watching explicit_transaction connection connection_pool"),
    ]


def hooks() -> list[Hook | Needs]:
    import redis.asyncio.client
    import redis.client

    return [*_hooks(redis.client, is_async=False), *_hooks(redis.asyncio.client, is_async=True)]
