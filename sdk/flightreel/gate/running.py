"""Runs the gate: finds the change, chooses runs, shares them among lanes and adds up the report."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime

from flightreel.comparison import batches
from flightreel.core.errors import UserError
from flightreel.core.graph_names import family
from flightreel.gate import git
from flightreel.gate.changes import Changes
from flightreel.gate.dispatch import Dispatcher, Progress
from flightreel.gate.messages import Inventory, Setup, ToolHashes
from flightreel.gate.stores import CollectorStore, Store
from flightreel.schema.batches import (
    Batch,
    BatchItem,
    BatchRequest,
    EndedBatch,
    EndedReplay,
    RecordedPath,
    Trial,
)
from flightreel.schema.paths import in_turn
from flightreel.schema.runs import GraphInfo

_SPOT_CHECKS = 20
"""Paths that seem not to lead through the change, of which one run each is replayed to make sure."""


def run(
    request: BatchRequest, app: str, store: Store, *, base: str | None, checks: list[str], progress: Progress
) -> Batch:
    began = datetime.now(UTC)
    with ExitStack() as stack:
        progress(f"Importing {app}")
        checkout = stack.enter_context(git.checked_out(base)) if base is not None else None
        changes = Changes(checkout)
        if not (recorded := store.paths(joined=request.whole)):
            raise UserError("No recorded run matches, so there is nothing to try the code on.")
        newest = store.recording(recorded[0].run_ids[0])
        keeps = "none" if not isinstance(store, CollectorStore) else "different" if request.whole else "all"
        today = Setup(app, request, newest, checks, None, changes.statements, changes.any, keeps)
        lanes = Dispatcher(
            today,
            Setup(app, request, newest, checkout=checkout, has_changes=changes.any) if checkout else None,
            store,
            changes,
            progress,
        )
        stack.callback(lanes.close)
        first = lanes.add()
        inventories = [worker.inventory() for worker in (first.today, first.base) if worker]
        paths = _suitable(recorded, inventories, request, app)
        if first.base:
            asked = ToolHashes(frozenset(name for path in paths for name in path.tools))
            first.base.send(asked)
            first.today.send(asked)
            hashes = [first.base.answer(), first.today.answer()]
            changes.compare(
                inventories[1], inventories[0], [each if isinstance(each, dict) else {} for each in hashes]
            )
        # A suite or a named step says by itself which runs are meant.
        leading = [
            path
            for path in paths
            if not request.whole or "suite" in request.filters or changes.leads_through(path)
        ]
        chosen = in_turn(leading)[: request.last]
        others = [path.run_ids for path in paths if path not in leading][:_SPOT_CHECKS]
        replays = lanes.replay(chosen, others)
    replayed = {each.request.run_id for each in replays}
    trial = Trial(
        app=app,
        base=base,
        base_commit=checkout.commit if checkout else None,
        checks=checks,
        changes=changes.listed(),
        candidates=sum(len(path.run_ids) for path in paths),
        paths=sum(not replayed.isdisjoint(path.run_ids) for path in paths),
        unfenced=_unfenced(replays),
    )
    return _report(request, lanes, trial, replays, store, began)


def repeat(request: BatchRequest, app: str, store: Store, *, progress: Progress) -> Batch:
    began, run_id = datetime.now(UTC), request.repeated().run_id or ""
    keeps = "all" if isinstance(store, CollectorStore) else "none"
    lanes = Dispatcher(
        Setup(app, request, store.recording(run_id), keeps=keeps), None, store, Changes(None), progress
    )
    with closing(lanes):
        progress(f"Importing {app}")
        lanes.add()
        replays = lanes.replay([run_id] * request.times, [])
    return _report(request, lanes, Trial(app=app, unfenced=_unfenced(replays)), replays, store, began)


def _unfenced(replays: list[EndedReplay]) -> str | None:
    return next((each.outcome.unfenced for each in replays if each.outcome.unfenced), None)


def _report(
    request: BatchRequest,
    lanes: Dispatcher,
    trial: Trial,
    replays: list[EndedReplay],
    store: Store,
    began: datetime,
) -> Batch:
    """As the collector has it, with costs, or else as it adds up here."""
    if isinstance(store, CollectorStore) and replays:
        ended = EndedBatch(request=request, status=lanes.status, trial=trial, replays=replays)
        if kept := store.keep(ended):
            return kept
    items = list(map(_item, replays))
    return batches.report("", request, items, status=lanes.status, created_at=began, trial=trial)


def _suitable(
    paths: list[RecordedPath], inventories: list[Inventory], request: BatchRequest, app: str
) -> list[RecordedPath]:
    """A collector may hold the runs of many applications."""
    graphs = [graph for each in inventories for graph in each.graphs]
    names = {graph.name for graph in graphs}

    homes = {(family(path.graph), path.module) for path in paths}

    def is_of(path: RecordedPath, graph: GraphInfo) -> bool:
        """An unnamed graph has no lasting name, so the module and then the nodes tell them apart."""
        has_moved = (family(graph.name), graph.module) not in homes
        if family(graph.name) != family(path.graph) or not (has_moved or graph.module == path.module):
            return False
        nodes = {node.name for node in graph.shape.nodes}
        return not (nodes and path.nodes and nodes.isdisjoint(path.nodes))

    ours = [path for path in paths if any(is_of(path, graph) for graph in graphs)]
    if not ours and (request.node or any(each.builds_more for each in inventories)):
        ours = paths  # the graph may have been renamed, or be built from a run's config
    service = inventories[0].service
    if "service" not in request.filters:
        ours = [path for path in ours if path.service == service] or ours
    if not ours:
        theirs = ", ".join(sorted({path.graph for path in paths})[:10])
        raise UserError(
            f"{app} has the graphs {', '.join(sorted(names))}, and these runs are of others: {theirs}."
        )
    found = [path for path in ours if request.whole or request.node in (*path.nodes, *path.tools)]
    if not found:
        raise UserError(f"None of these runs has a recorded node or tool {request.node!r}.")
    return found


def _item(replay: EndedReplay) -> BatchItem:
    return BatchItem(
        replay_id=replay.id,
        status=replay.outcome.status,
        run_id="",
        original_id=replay.request.run_id,
        step_id=replay.request.step_id,
        error=replay.outcome.error,
        tokens=replay.tokens,
        finding=replay.finding,
    )
