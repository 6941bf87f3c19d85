"""`init(debug=True)`: breakpoints and approval gates in a running application.

Nothing listens here. The application asks the collector what is set, and only in this mode.
"""

import os
import sys
import threading
import time
from contextlib import suppress

from flightreel import values
from flightreel.client import ApiError, Client
from flightreel.core import faults, settings
from flightreel.core.graph_names import family
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.breakpoints import StopPoint
from flightreel.debugging.state import this_process
from flightreel.recording import LiveStep
from flightreel.runner import sidecar
from flightreel.runner.pauses import OpenPause
from flightreel.schema.graphs import Graph, LiveBreakpoint
from flightreel.schema.replays import POLL_SECONDS, Decision
from flightreel.schema.runner_api import Breakpoints, PauseRequest
from flightreel.values.names import importable_name

_FIRST_ANSWER_SECONDS = 2
_RETRY_SECONDS = 0.5
LOST_SECONDS = 5
"""A collector that has not answered for this long is lost. A restart takes less."""
_STEPPING: Slot[LiveBreakpoint | None] = Slot()

_debugger: "LiveDebugger | None" = None


def start() -> None:
    global _debugger
    if _debugger is None:
        _debugger = LiveDebugger()
        # Before the first step, or a short script would run past its gates.
        with suppress(ApiError):
            _debugger.refresh(_FIRST_ANSWER_SECONDS)
        _debugger.follow()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_debugger.follow)
    sidecar.start()


def _client() -> Client:
    return Client(settings.current().endpoint, settings.current().api_key)


class LiveDebugger:
    def __init__(self) -> None:
        self._client = _client()
        self._points: list[LiveBreakpoint] = []
        self._version: str | None = None
        self._heard = time.monotonic()
        self._failing = False

    def follow(self) -> None:
        self._client = _client()
        threading.Thread(target=self._follow, name="flightreel-breakpoints", daemon=True).start()

    def refresh(self, timeout: float) -> None:
        answer = self._client.request("GET", "/runner/breakpoints", timeout=timeout, known=self._version)
        current = Breakpoints.model_validate(answer)
        self._points = sorted(current.items, key=lambda point: not point.gate)
        self._version, self._heard, self._failing = current.version, time.monotonic(), False
        if self._points:
            this_process.debugger = (
                self  # for good, since a run may be stepping after its breakpoint has gone
            )

    def stops_at(self, stop: StopPoint) -> bool:
        return bool(self._matching(stop) or _stepping_from(stop))

    def wait_at(self, stop: StopPoint) -> Decision | None:
        if stop.stopped_by:
            return self._wait(stop, stop.stopped_by, is_hit=False)[1]
        for point in self._matching(stop):
            waited, decision = self._wait(stop, point, is_hit=True)
            if waited:
                return decision
        origin = _stepping_from(stop)
        return self._wait(stop, origin, is_hit=False)[1] if origin else None

    def _wait(self, stop: StopPoint, point: LiveBreakpoint, *, is_hit: bool) -> tuple[bool, Decision | None]:
        """Whether the breakpoint still stood, and the decision."""
        outcome = "is rejected" if point.gate else "continues"
        question = stop.question(f"If nobody decides within {point.timeout:g} s, it {outcome}.")
        if point.gate:
            question.reason = "held"
        request = PauseRequest(
            question=question,
            breakpoint_id=point.id if is_hit else None,
            timeout=point.timeout,
            on_timeout=point.on_timeout,
        )
        pause, decision, nobody = OpenPause(self._client, request), None, "the gate's time-out"
        stop.step.announce()
        try:
            if not pause.open(patience=0 if self._lost() else min(LOST_SECONDS, point.timeout)):
                return False, None
            decision = pause.decision(patience=LOST_SECONDS)
        except ApiError as error:
            faults.warn_once("Nobody could be asked about %s, so it %s. %s", stop.name, outcome, error)
            nobody = "the gate, which could not reach the collector"
        stop.stopped_by = point
        stepping = decision and decision.action == "step"
        _root(stop.step).slots[_STEPPING] = point.model_copy(update={"gate": False}) if stepping else None
        return True, decision or (Decision(action="reject", decided_by=nobody) if point.gate else None)

    def _matching(self, stop: StopPoint) -> list[LiveBreakpoint]:
        return [
            point
            for point in self._points
            if point.when == stop.when and stop.is_at(point.node, point.kind)
            if _inside(stop.step, point.graph) and _condition_holds(stop, point)
        ]

    def _lost(self) -> bool:
        return self._failing and time.monotonic() - self._heard > POLL_SECONDS + LOST_SECONDS

    def _follow(self) -> None:
        while True:
            chosen = settings.current()
            if (chosen.endpoint, chosen.api_key) != (self._client.endpoint, self._client.api_key):
                self._client = _client()
            try:
                self.refresh(2 * POLL_SECONDS)
            except (ApiError, ValueError) as error:
                self._failing = True
                refused = isinstance(error, ApiError) and error.status in (401, 403)
                if refused:
                    faults.warn_once("debug=True needs a runner's or a developer's key. %s", error)
                time.sleep(POLL_SECONDS if refused else _RETRY_SECONDS)


def _root(step: LiveStep) -> LiveStep:
    while step.parent:
        step = step.parent
    return step


def _stepping_from(stop: StopPoint) -> LiveBreakpoint | None:
    return _root(stop.step).slots.get(_STEPPING) if stop.when == "before" else None


def _inside(step: LiveStep | None, graph: Graph | None) -> bool:
    if graph is None:
        return True
    defined_here = graph.module in sys.modules or graph.module == importable_name("__main__")
    if graph.service not in (None, settings.current().service) or not defined_here:
        return False
    while step and not (step.kind is Kind.GRAPH and step.name in (graph.name, family(graph.name))):
        step = step.parent
    return step is not None


def _condition_holds(stop: StopPoint, point: LiveBreakpoint) -> bool:
    if not point.condition:
        return True
    return point.stops(stop.name, values.encode(stop.value if stop.when == "before" else stop.input))
