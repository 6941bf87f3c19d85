"""A run's `ctx.store`, read and written without waiting."""

from collections.abc import Collection
from typing import Any

from workflows.context.state_store import InMemoryStateStore


class Store:
    def __init__(self, store: Any, hidden: Collection[str] = ()) -> None:
        """`hidden` are the keys that the framework keeps for itself."""
        self._store, self._hidden = store, hidden
        self.is_known = isinstance(store, InMemoryStateStore)
        """False for a durable runtime's, which is in a database."""

    def parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The live fields of a typed state, and the live keys of an untyped one."""
        if not self.is_known:
            return {}, {}
        model = self._store._memory_storage._record.data
        return vars(model), (model.__pydantic_private__ or {}).get("_data", {})

    def read(self) -> dict[str, Any]:
        return {key: value for part in self.parts() for key, value in part.items() if key not in self._hidden}

    def write(self, state: dict[str, Any]) -> None:
        fields, keys = self.parts()
        for key in keys.keys() - state.keys() - {*self._hidden}:
            del keys[key]
        for key, value in state.items():
            (fields if key in fields else keys)[key] = value
