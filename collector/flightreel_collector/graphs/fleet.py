"""Which of the connected runners can replay which graph, and for whom."""

import time
from collections import defaultdict
from typing import Protocol

from sqlalchemy import Connection, bindparam, select

from flightreel.core.graph_names import family
from flightreel.schema.graphs import RunnerInfo
from flightreel_collector.storage.debugger_tables import offers, runners
from flightreel_collector.storage.rows import Row, moment

RUNNER_COMMAND = "flightreel runner"
"""It finds APP by itself. A graph's module often holds only its nodes, so naming that could fail."""

_ALIVE = runners.c.alive_until > bindparam("now")
_NEWEST_FIRST = select(runners).where(_ALIVE).order_by(runners.c.started_at.desc())
_OFFERED = (
    select(*offers.c["runner_id", "graph_id", "name", "module"])
    .join(runners, runners.c.id == offers.c.runner_id)
    .where(_ALIVE)
)


class Identity(Protocol):
    @property
    def service(self) -> str | None: ...
    @property
    def name(self) -> str: ...
    @property
    def module(self) -> str: ...


class Fleet:
    """The runners that are connected at one moment."""

    def __init__(self, connection: Connection) -> None:
        now = {"now": time.time()}
        self.runners = connection.execute(_NEWEST_FIRST, now).all()
        self.public = [runner for runner in self.runners if not runner.private]
        self._offers: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for offer in connection.execute(_OFFERED, now):
            self._offers[offer.runner_id, family(offer.name)].append(offer)

    def offer(self, runner: Row, graph: Identity) -> Row | None:
        """The runner's own version of the graph. `app.graph` is `graph` to a runner started in `app`."""
        named = self._offers.get((runner.id, family(graph.name)), [])
        named = sorted(named, key=lambda offer: offer.name != graph.name)
        exact = [offer for offer in named if offer.module == graph.module]
        return next(iter(exact or [offer for offer in named if _same_file(offer.module, graph.module)]), None)

    def having(self, graph: Identity, among: list[Row] | None = None) -> list[Row]:
        """The runners that fit best: with the very graph, else under another root, else with a factory."""
        by_fit: dict[int, list[Row]] = defaultdict(list)
        for runner in self.public if among is None else among:
            if runner.service and graph.service and runner.service != graph.service:
                continue
            if offer := self.offer(runner, graph):
                by_fit[0 if offer.module == graph.module else 1].append(runner)
            elif runner.builds_more:
                by_fit[2].append(runner)
        return by_fit[min(by_fit)] if by_fit else []

    def serving(self, graph: Identity, owner: str | None, runner_id: str | None = None) -> list[Row]:
        """The runners that may take this person's replay. Those whose code imports come first."""
        open_to = [
            runner
            for runner in (self.runners if runner_id else self.public)
            if runner_id in (None, runner.id) and (runner.shared or runner.owner in (None, owner))
        ]
        able = self.having(graph, open_to)
        return [runner for runner in able if not runner.error] or able

    def obstacle(self, graph: Identity, owner: str | None, runner_id: str | None = None) -> str | None:
        """Why no runner can take this person's replay, if none can."""
        able = self.serving(graph, owner, runner_id)
        start = f"In the application's folder, start one: {RUNNER_COMMAND}"
        if not able:
            if runner_id:
                return f"The chosen runner is not connected, not yours, or lacks the graph {graph.name!r}."
            if self.having(graph):
                return f"Every runner that has the graph {graph.name!r} is someone else's. {start}"
            return f"No runner has the graph {graph.name!r}. {start}"
        found = {offer.module if (offer := self.offer(runner, graph)) else runner.app for runner in able}
        if len(found) > 1:
            return (
                f"The graph {graph.name!r} could be any of {', '.join(sorted(found))}, "
                "so the match is ambiguous. Choose a runner."
            )
        return None


def runner_info(row: Row) -> RunnerInfo:
    return RunnerInfo.model_validate({**row._mapping, "started_at": moment(row.started_at)})


def _same_file(one: str, other: str) -> bool:
    return one.endswith(f".{other}") or other.endswith(f".{one}")
