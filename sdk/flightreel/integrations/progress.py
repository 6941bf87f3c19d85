"""What a plain graph has finished, kept while it waits inside an agent's tool call."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flightreel.core.context_variables import ContextVar


class Progress:
    """The results of a plain graph's finished nodes, so that a resume does not repeat them."""

    def __init__(self, finished: dict[str, Any] | None = None) -> None:
        self.finished = finished or {}
        self._visits: Counter[str] = Counter()

    def run(self, name: str, node: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        turn = self._turn(name)
        if turn not in self.finished:
            with self.running(turn):
                self.finished[turn] = node(*args, **kwargs)
        else:
            self.skipped(turn)
        return self.finished[turn]

    async def arun(self, name: str, node: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        turn = self._turn(name)
        if turn not in self.finished:
            with self.running(turn):
                self.finished[turn] = await node(*args, **kwargs)
        else:
            self.skipped(turn)
        return self.finished[turn]

    def _turn(self, name: str) -> str:
        self._visits[name] += 1
        return f"{name}#{self._visits[name]}"

    @contextmanager
    def running(self, turn: str) -> Iterator[None]:
        """A node inside another is part of that one."""
        with keeping(None):
            yield

    def skipped(self, turn: str) -> None:
        """The node's kept result is about to be used."""


progress: ContextVar[Progress | None] = ContextVar("flightreel_progress", default=None)
"""`@flightreel.node` runs through this while it is set."""


@contextmanager
def keeping(kept: Progress | None) -> Iterator[None]:
    token = progress.set(kept)
    try:
        yield
    finally:
        progress.reset(token)
