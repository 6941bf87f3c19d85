"""Inputs to start a node with: saved by name, or taken from recent runs."""

from sqlalchemy import delete, func, select

from flightreel.core.spanformat import Kind
from flightreel.schema.graphs import Graph, RecentInput, SavedInput
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, NotFound
from flightreel_collector.graphs import graphs
from flightreel_collector.runs.steps import get_step
from flightreel_collector.storage import tables as stored
from flightreel_collector.storage.debugger_tables import saved_inputs
from flightreel_collector.storage.rows import id_of, moment

MAX_SAVED = 500
_RUNS_SEARCHED = 200


def save_input(collector: Collector, graph: str, saved: SavedInput) -> SavedInput:
    """An input of the same name for the same node is replaced."""
    detail = graphs.get_graph(collector, graph)
    graphs.find_node(detail.shape, saved.node)
    shelf, text = _shelf(detail), saved.model_dump_json()
    with collector.db.write() as connection:
        new = collector.db.insert(saved_inputs).values(
            graph_id=shelf, id=id_of(saved.node, saved.name), saved=text
        )
        connection.execute(new.on_conflict_do_update(index_elements=["graph_id", "id"], set_={"saved": text}))
        if (connection.scalar(select(func.count()).where(saved_inputs.c.graph_id == shelf)) or 0) > MAX_SAVED:
            raise Invalid(
                f"{detail.name} has {MAX_SAVED} saved inputs, which is the limit. Delete one first."
            )
    return saved


def list_saved(collector: Collector, graph: str, node: list[str] | None = None) -> list[SavedInput]:
    """Without `node`, those of every node."""
    shelf = _shelf(graphs.find_graph(collector, graph))
    with collector.db.read() as connection:
        texts = connection.scalars(select(saved_inputs.c.saved).where(saved_inputs.c.graph_id == shelf))
        found = [SavedInput.model_validate_json(text) for text in texts]
    return sorted(
        (each for each in found if node in (None, each.node)), key=lambda each: (each.node, each.name)
    )


def delete_saved(collector: Collector, graph: str, node: list[str], name: str) -> None:
    shelf = _shelf(graphs.find_graph(collector, graph))
    own = (saved_inputs.c.graph_id == shelf) & (saved_inputs.c.id == id_of(node, name))
    with collector.db.write() as connection:
        if not connection.execute(delete(saved_inputs).where(own)).rowcount:
            raise NotFound(f"There is no saved input {name!r} for that node.")


def recent_inputs(collector: Collector, graph: str, node: list[str], limit: int = 10) -> list[RecentInput]:
    """Newest first, one for each of the graph's latest runs that reached the node. Replays are left out."""
    found = graphs.find_graph(collector, graph)
    run, step = stored.runs.c, stored.steps.c
    wanted = (step.kind == Kind.NODE.value) & (step.name == node[-1]) if node else step.parent_id.is_(None)
    graph_ids = graphs.ids_in_runs(collector, found)
    with collector.db.read() as connection:
        latest = select(run.id).where(run.graph_id.in_(graph_ids), run.start_ns.is_not(None), ~run.is_replay)
        run_ids = list(connection.scalars(latest.order_by(run.start_ns.desc()).limit(_RUNS_SEARCHED)))
        visits = select(step.run_id, step.id, step.start_ns).where(step.run_id.in_(run_ids), wanted)
        first_visits = {
            visit.run_id: visit for visit in connection.execute(visits.order_by(step.start_ns.desc()))
        }
    return [
        RecentInput(
            run_id=visit.run_id,
            step_id=visit.id,
            started_at=moment(visit.start_ns / 1e9),
            input=get_step(collector, visit.run_id, visit.id).state.input,
        )
        for visit in [first_visits[run_id] for run_id in run_ids if run_id in first_visits][:limit]
    ]


def _shelf(graph: Graph) -> str:
    """Without the service, which a graph that only a runner has announced may not have yet."""
    return graphs.graph_id(None, graph.name, graph.module)
