"""The Store writes of one replay, laid over what its reads return."""

from typing import Any

from langgraph.store.base import GetOp, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from flightreel.core.slots import Slot

_ALL = 2**31


class Overlay:
    def __init__(self) -> None:
        self._items = InMemoryStore()
        self._touched: set[tuple[tuple[str, ...], str]] = set()

    def _run(self, op: Any) -> Any:
        return InMemoryStore.batch.__wrapped__(self._items, [op])[0]  # type: ignore[attr-defined]

    def write(self, op: PutOp) -> None:
        self._touched.add((tuple(op.namespace), op.key))
        self._run(PutOp(tuple(op.namespace), op.key, op.value, index=False))

    def amend(self, op: Any, result: Any) -> Any:
        if not self._touched:
            return result
        if isinstance(op, GetOp):
            return self._run(op) if (tuple(op.namespace), op.key) in self._touched else result
        return self._amend_search(op, result) if isinstance(op, SearchOp) else self._amend_names(op, result)

    def _amend_search(self, op: SearchOp, found: list[Any]) -> list[Any]:
        """Items keep their place and score. New ones follow, if the first page has room."""
        matching = self._run(op._replace(query=None, offset=0, limit=_ALL))
        written = {(item.namespace, item.key): item for item in matching}
        amended = []
        for item in found:
            place = item.namespace, item.key
            if place not in self._touched:
                amended.append(item)
            elif place in written:
                item.value = written.pop(place).value
                amended.append(item)
        return amended if op.offset else [*amended, *written.values()][: op.limit]

    def _amend_names(self, op: ListNamespacesOp, found: list[Any]) -> list[Any]:
        added = [name for name in self._run(op._replace(offset=0)) if name not in found]
        return sorted([*found, *added])[: op.limit] if added and not op.offset else found


OVERLAY: Slot[Overlay] = Slot()
