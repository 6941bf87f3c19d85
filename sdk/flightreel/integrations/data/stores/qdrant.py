"""Qdrant, local or remote, sync and async."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from qdrant_client import AsyncQdrantClient, QdrantClient, models
from qdrant_client.async_qdrant_remote import AsyncQdrantRemote
from qdrant_client.local.async_qdrant_local import AsyncQdrantLocal
from qdrant_client.local.qdrant_local import META_INFO_FILENAME, QdrantLocal
from qdrant_client.qdrant_remote import QdrantRemote

from flightreel import calls
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import drive, is_importing
from flightreel.integrations.data.stores.methods import MethodCall, hooks_on, in_process_tests
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.releases import is_at_least

_DESCRIBING = "collection_exists get_collection get_collections get_aliases get_collection_aliases info"
_READS = f"""{_DESCRIBING} query_points query_batch_points query_points_groups search search_batch
    search_groups recommend discover search_matrix_pairs search_matrix_offsets scroll count facet retrieve"""
_CREATING = "create_collection recreate_collection create_payload_index"
_UPDATES = """upsert update_vectors delete_vectors delete set_payload overwrite_payload delete_payload
    clear_payload delete_payload_index"""
_WRITES = f"""{_CREATING} {_UPDATES} batch_update_points upload_points upload_collection update_collection
    update_collection_aliases delete_collection"""
_UNLOADED = "_flightreel_load"


class QdrantCall(MethodCall):
    family = system = "qdrant"
    carried_by_http = True
    reads = frozenset(_READS.split())
    setting_up = frozenset(f"{_DESCRIBING} {_CREATING}".split())
    unrecorded_arguments = frozenset({"timeout"})

    def is_in_process(self) -> bool:
        return _is_in_process(self.client)

    def proceed(self) -> Any:
        # The recorded process may have found none, and gone on to fill one.
        if self.verb == "collection_exists" and is_importing() and not self.is_in_process():
            return drive(self.stand_in(), self.is_async)
        return super().proceed()

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        _load_now(self.client._client, writes=not self.read_only)
        return super().send(request)

    def stand_in(self) -> Steps[Any]:
        if self.read_only and self.verb != "collection_exists":
            raise NotImplementedError
        return (yield _completed() if self.verb == "create_payload_index" else True)

    def from_answer(self, answer: Json) -> Any:
        result = super().from_answer(answer)
        if self.verb in _UPDATES.split() and not isinstance(result, models.UpdateResult):
            return _completed()
        if self.verb == "query_points" and isinstance(result, list):
            from qdrant_client.http.models import QueryResponse

            return QueryResponse(points=[{"version": 0, **each} for each in result])
        return result


def _completed() -> Any:
    return models.UpdateResult(operation_id=0, status=models.UpdateStatus.COMPLETED)


def _is_in_process(client: Any) -> bool:
    inner = getattr(client, "__dict__", {}).get("_client")
    return isinstance(inner, QdrantLocal | AsyncQdrantLocal) and not inner.persistent


def _load_lazily(load: Any, local: Any) -> None:
    """A local store's files are its own way to the data, as a connection is a remote one's."""
    if this_process.guarded() and local.persistent:
        vars(local)[_UNLOADED] = load
        return
    with calls.unrecorded():
        load(local)


def _load_now(local: Any, *, writes: bool) -> None:
    """A read leaves the folder's lock to the application, which may be running. A write takes it."""
    load = vars(local).get(_UNLOADED)
    if load is None:
        return
    if writes:
        load(local)
        del vars(local)[_UNLOADED]
    elif not local.collections and os.path.exists(os.path.join(local.location, META_INFO_FILENAME)):
        try:
            load(local)
        except RuntimeError:
            if local._flock_file is None:
                raise
        local._flock_file.close()
        local._flock_file = None


def _check_version(check: Any, /, *args: Any, **kwargs: Any) -> None:
    if not this_process.guarded():
        with calls.unrecorded():
            check(*args, **kwargs)


def hooks() -> Iterator[Hook | Needs]:
    in_process_tests.append(_is_in_process)
    for client in (QdrantClient, AsyncQdrantClient):
        yield Needs(client, "query_points upsert _client")
        yield from hooks_on(client, f"{_READS} {_WRITES}", QdrantCall)
    for local in (QdrantLocal, AsyncQdrantLocal):
        yield from (Hook(local, "_load", _load_lazily), Needs(local, "persistent location _flock_file"))
    for remote in (QdrantRemote, AsyncQdrantRemote):
        # Only early releases may lack it. In a later one, it has been renamed.
        if hasattr(remote, "_check_compatibility") or is_at_least("qdrant-client", "1.21"):
            yield Hook(remote, "_check_compatibility", _check_version)
