"""One event loop and one exit stack for whatever a replay opens."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from typing import Any, TypeVar

Result = TypeVar("Result")


class Resources(ExitStack):
    """Clients made by an async factory belong to its loop, so the graph must run on that one too."""

    def __init__(self) -> None:
        super().__init__()
        self._runner = asyncio.Runner()
        self.callback(self._runner.close)

    def run(self, awaitable: Awaitable[Result]) -> Result:
        async def wait() -> Result:
            return await awaitable

        return self._runner.run(wait(), context=contextvars.copy_context())

    def resolve(self, made: Any) -> Any:
        """What a user's function gave, awaited or entered as need be; left when the replay ends."""
        if inspect.isawaitable(made):
            return self.run(made)
        if isinstance(made, AbstractContextManager):
            return self.enter_context(made)
        if isinstance(made, AbstractAsyncContextManager):
            return self.run(self._enter(made))
        return made

    async def _enter(self, manager: AbstractAsyncContextManager[Result]) -> Result:
        # One task both enters and leaves, as anyio's task groups require.
        entered: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        leave = asyncio.Event()

        async def hold() -> None:
            async with manager as value:
                entered.set_result(value)
                await leave.wait()

        holder = asyncio.create_task(hold())
        either: list[asyncio.Future[Any]] = [entered, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if holder.done():
            holder.result()
        self.callback(self.run, holder)
        self.callback(leave.set)
        return entered.result()
