"""Compares a replay with its original, or any two runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from flightreel.comparison.alignment import Pair, Tree, align, walk
from flightreel.comparison.causes import Causes
from flightreel.comparison.differences import Differences
from flightreel.comparison.result import CodeChange, Comparison, Doubt, Row, RowState
from flightreel.comparison.verdict import ENDED, Evidence, Judgement, cut_short, in_batch, judge
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Origin, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Caveat, Replay, ReplayRequest, Verdict
from flightreel.schema.runs import START, Shape, Step, StepDetail
from flightreel.values.code_hashes import code_differs
from flightreel.values.diff import Change

__all__ = ["CodeChange", "Comparison", "Doubt", "Row", "RowState", "Verdict", "compare", "in_batch", "judged"]

MAX_CHANGES = 200
"""Of one step's input, and of its output."""
_IN_PLACE, _ROUTES = ("arguments", "self"), ("routed",)
"""Keys of a node's exit."""
_ROLE = "flightreel.agent.role"


def compare(
    original: RecordedRun,
    replay: RecordedRun,
    request: ReplayRequest | None = None,
    caveats: Sequence[Caveat] = (),
) -> Comparison:
    """`request` and `caveats` are the replay's. Leave them out for two unrelated runs."""
    return _Comparer(original, replay, request).compare(caveats)


def judged(replay: Replay, original: RecordedRun, replayed: RecordedRun | None) -> Replay:
    """A replay that has ended, with its verdict. `replayed` is None if no step began."""
    found: Comparison | Judgement
    if replayed and replay.status in ("ok", "failed", "paused"):
        found = compare(original, replayed, replay.request, replay.caveats)
    else:
        found = cut_short(replay.status, replay.caveats)
    return replay.model_copy(update={"verdict": found.verdict, "summary": found.summary})


class _Comparer:
    def __init__(self, original: RecordedRun, replay: RecordedRun, request: ReplayRequest | None) -> None:
        self.original, self.replay = original, replay
        self.linked = replay.run.replay_of == original.run.id or bool(
            request and request.run_id == original.run.id
        )
        self.only_node = bool(self.linked and request and request.scope == "node")
        self.differences = Differences(original, replay)
        before = Tree(original, resumed=self.linked and not self.only_node, host_spans=not self.linked)
        after = Tree(replay, resumed=False, host_spans=not self.linked)
        self.trees = before, after

        chosen = original.get(request.step_id if request else _chosen_id(replay)) if self.linked else None
        path = original.path(chosen) if chosen else []
        self.chosen = before.last_attempt(chosen.id) if chosen else None
        self.enclosing = {last.id for step in path[:-1] if (last := before.last_attempt(step.id))}
        on_path = {step.id for step in path}
        self.earlier = {
            (before.last_attempt(step.id) or step).id
            for parent in path[:-1]
            for step in original.children(parent)
            if chosen
            and step.start_ns < chosen.start_ns
            and step.id not in on_path
            and step.status is not Status.PAUSED
        }
        self.earlier |= self.input_guardrails(path)
        self.tops = align(before, after, linked=self.linked, earlier=self.earlier)
        self.pairs = [pair for pair, ending in walk(self.tops) if not ending]
        subject = (
            next((pair for pair in self.pairs if pair.original is self.chosen), None) if self.chosen else None
        )
        self.subject = subject if self.only_node else next(iter(self.tops), None)

    def input_guardrails(self, path: list[Step]) -> set[str]:
        """They run beside an agent's first turn, so they may start after it, yet they come before it."""
        found = set()
        for graph, toward in pairwise(self.original.details(path)):
            if toward.attributes.get(_ROLE) == "agent":
                edges = (graph.attributes.get(spanformat.GRAPH) or {}).get("edges", ())
                names = {edge["target"] for edge in edges if edge["source"] == START}
                nodes = [step for step in self.original.children(graph) if step.name in names]
                found |= {
                    step.id
                    for step in self.original.details(nodes)
                    if step.attributes.get(_ROLE) == "guardrail"
                }
        return found

    def compare(self, caveats: Sequence[Caveat]) -> Comparison:
        compared = [pair for pair in self.pairs if self.needs_payloads(pair)]
        self.original.details([pair.original for pair in compared if pair.original])
        self.replay.details([pair.replay for pair in compared if pair.replay])
        rows: dict[Pair, Row] = {}
        visits: Counter[tuple[Kind, str]] = Counter()
        for pair in self.pairs:
            step = pair.step
            visits[step.kind, step.name] += 1
            known = self.original.visits.get(pair.original.id) if pair.original else None
            rows[pair] = self.row(
                pair, known or visits[step.kind, step.name], rows.get(pair.parent) if pair.parent else None
            )

        first = next((pair for pair, ending in walk(self.tops) if _diverges(rows[pair], ending)), None)
        before, after = self.statuses()
        code_changes = self.code_changes()
        causes = Causes(self.original, self.replay, self.trees, rows, caveats) if self.linked else None
        judged = judge(Evidence(before, after, rows, first, code_changes, list(caveats), causes))
        live_reads = list(dict.fromkeys(caveat.name for caveat in caveats if caveat.kind == "live_read"))
        if live_reads and not judged.doubt:
            judged.summary += f" Read live, so with today's data: {', '.join(live_reads)}."
        return Comparison(
            **vars(judged),
            new_code=bool(
                causes and self.replay.steps and causes.has_new_code(self.replay.window[1], code_changes)
            ),
            original_status=before,
            replay_status=after,
            rows=list(rows.values()),
            first_divergence=self.pairs.index(first) if first else None,
            result_changes=rows[self.subject].output_changes if self.subject else [],
            live_reads=live_reads,
            original_code=self.original.run.code_version,
            replay_code=self.replay.run.code_version,
            code_changes=code_changes,
        )

    def needs_payloads(self, pair: Pair) -> bool:
        """A step that was served as it was recorded cannot differ."""
        before, after = pair.original, pair.replay
        if before is None or after is None:
            return pair.step.status is Status.FAILED
        served = self.linked and after.origin is Origin.RECORDED and after.replays_step == before.id
        return not served or after.edited or after.status is Status.FAILED

    def row(self, pair: Pair, visit: int, parent: Row | None) -> Row:
        step = pair.step
        row = Row(
            name=step.name,
            kind=step.kind,
            visit=visit,
            depth=pair.depth,
            original=pair.original,
            replay=pair.replay,
            state=self.state(pair, parent),
        )
        if not self.needs_payloads(pair):
            return row
        before = self.original.detail(pair.original) if pair.original else None
        after = self.replay.detail(pair.replay) if pair.replay else None
        row.original_error = before.state.error if before else None
        row.replay_error = after.state.error if after else None
        if before is None or after is None or row.state not in ("same", "pending"):
            return row
        # An enclosing step is restored midway, so what it was handed says nothing.
        inputs = [] if before.id in self.enclosing else self.input_changes(before, after)
        outputs = []
        ends_differ = False
        if row.state == "same":
            ends_differ = before.status != after.status or self.differences.in_errors(
                row.original_error, row.replay_error
            )
            if after.status is not Status.FAILED:
                old, new = before.state.output, after.state.output
                # Against a step that gave nothing, each field of the new output reads as added.
                outputs = self.differences.between(
                    {} if old is None and isinstance(new, dict) and new else old, new
                )
                if (
                    not (inputs or outputs)
                    and after.kind is Kind.NODE
                    and after.origin is not Origin.RECORDED
                ):
                    outputs = self.other_effects(before, after)
        row.input_changes, row.output_changes = inputs[:MAX_CHANGES], outputs[:MAX_CHANGES]
        row.more_changes = len(inputs) + len(outputs) - len(row.input_changes) - len(row.output_changes)
        if inputs or outputs or ends_differ:
            row.state = "changed"
        return row

    def other_effects(self, before: StepDetail, after: StepDetail) -> list[Change]:
        """What a node changed in place and, where nothing runs after it, where it leads."""
        if before.id in self.enclosing:
            return []
        names = [name for name in _IN_PLACE if name in before.exit and name in after.exit]
        names += _ROUTES if self.only_node else ()
        return self.differences.between(
            *({name: step.exit.get(name) for name in names} for step in (before, after))
        )

    def input_changes(self, before: StepDetail, after: StepDetail) -> list[Change]:
        """A step that paused may be handed something else when it resumes, so its first input counts too."""
        changes = self.differences.between(before.state.input, after.state.input)
        if after.kind is Kind.MODEL and before.name != after.name and not changes:
            return [Change("model", before.name, after.name)]  # a framework's request need not name it
        first = self.trees[0].first_attempt(before)
        if changes and first.id != before.id and self.trees[1].first_attempt(after).id == after.id:
            return self.differences.between(self.original.detail(first).state.input, after.state.input)
        return changes

    def state(self, pair: Pair, parent: Row | None) -> RowState:
        """What can be said without payloads. A `same` or `pending` pair may yet prove `changed`."""
        before, after = pair.original, pair.replay
        unended = self.replay.run.status is Status.RUNNING or (
            self.linked and self.replay.run.status not in ENDED
        )
        if before is None:
            return "added"
        if self.only_node and before.id in self.enclosing:
            return "skipped"
        if after:
            return "pending" if unended and after.status not in ENDED else "same"
        if before.id in self.earlier:
            return "earlier"
        if parent and parent.original and parent.original.id in self.enclosing:
            if self.only_node and before is not self.chosen:
                return "skipped"
        elif parent and parent.replay is None:
            return parent.state
        elif (
            parent
            and parent.replay
            and self.linked
            and parent.replay.origin in (Origin.RECORDED, Origin.STUBBED)
        ):
            return "skipped"
        return "pending" if unended else "missing"

    def statuses(self) -> tuple[Status, Status]:
        last = [self.original, *(self.original.continuations if self.linked else ())][-1]
        subject, after = self.subject, self.replay.run.status
        if self.only_node and subject and subject.original:
            return (
                subject.original.status,
                subject.replay.status if subject.replay and after in ENDED else after,
            )
        return last.run.status, after

    def code_changes(self) -> list[CodeChange]:
        graphs: dict[str, tuple[Step, Step]] = {}
        for pair in self.pairs:
            if pair.original and pair.replay and pair.step.kind is Kind.GRAPH:
                graphs.setdefault(
                    f"{pair.parent.step.name}/" if pair.parent else "", (pair.original, pair.replay)
                )
        changes: dict[str, CodeChange] = {}
        for prefix, (before, after) in graphs.items():
            old, new = _shape(self.original, before), _shape(self.replay, after)
            if old and new:
                changes.update((change.node, change) for change in changed_nodes(old, new, prefix))
        return list(changes.values())


def changed_nodes(before: Shape, after: Shape, prefix: str = "") -> Iterator[CodeChange]:
    """The nodes whose code differs between two versions of a graph."""
    old, new = ({node.name: node for node in shape.nodes} for shape in (before, after))
    for name in old | new:
        if name not in old or name not in new:
            yield CodeChange(node=prefix + name, kind="added" if name in new else "removed")
        elif (inner_old := old[name].subgraph) and (inner_new := new[name].subgraph):
            yield from changed_nodes(inner_old, inner_new, f"{prefix}{name}/")
        elif code_differs(old[name].code, new[name].code):
            yield CodeChange(node=prefix + name, kind="changed")


def _shape(recording: RecordedRun, graph: Step) -> Shape | None:
    shape = recording.detail(graph).attributes.get(spanformat.GRAPH)
    return Shape.model_validate(shape) if isinstance(shape, dict) else None


def _chosen_id(replay: RecordedRun) -> str | None:
    """Without the request: the first step below the root that was not served."""
    executed = (
        step for step in replay.steps if step.kind is not Kind.GRAPH and step.origin is not Origin.RECORDED
    )
    return next((step.replays_step for step in executed if step.replays_step), None)


def _diverges(row: Row, ending: bool) -> bool:
    """A step's own result is judged after the steps inside it, which may be the cause."""
    return row.differs and (ending or row.state != "changed" or bool(row.input_changes))
