"""Chroma, embedded or remote, sync and async."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

from chromadb.api.async_fastapi import AsyncFastAPI
from chromadb.api.fastapi import FastAPI
from chromadb.api.models.AsyncCollection import AsyncCollection
from chromadb.api.models.Collection import Collection
from chromadb.auth import UserIdentity
from chromadb.types import Collection as Model

from flightreel import calls
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import is_importing
from flightreel.integrations.data.stores.embedders import embedder_of
from flightreel.integrations.data.stores.methods import MethodCall, hooks_on, in_process_tests
from flightreel.integrations.hooks import Hook, Needs

_READS = "count get peek query search fork_count get_indexing_status"
_WRITES = "add update upsert delete"
_SERVER_READS = """get_user_identity get_tenant get_database heartbeat get_version get_max_batch_size
    get_collection list_collections count_collections"""
_OPENING = "create_collection get_or_create_collection"
_SERVER_WRITES = f"{_OPENING} delete_collection reset _modify create_database delete_database create_tenant"

_served: set[uuid.UUID] = set()
"""The ids of collections that today's store may know by another."""


class _ChromaCall(MethodCall):
    family = system = "chroma"
    carried_by_http = True


class CollectionCall(_ChromaCall):
    reads = frozenset(_READS.split())

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(method, client, args, kwargs)
        if self.request.get("query_texts") is not None:
            self.state = {"embedder": embedder_of(client._embedding_function)}
        self.sets_up = self.verb == "count" and is_importing()

    def stand_in(self) -> Steps[Any]:
        """An application fills a collection that it finds empty."""
        return (yield 1)

    def place(self) -> dict[str, Any]:
        return {"collection": self.client.name}

    def is_in_process(self) -> bool:
        return _is_in_process(self.client._client)

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        collection = self.client
        if collection.id in _served and not getattr(collection, "_flightreel_found", False):
            server, where = collection._client, {"tenant": collection.tenant, "database": collection.database}
            if self.read_only:
                collection._model = yield server.get_collection(name=collection.name, **where)
            else:
                collection._model = yield server.get_or_create_collection(
                    name=collection.name, metadata=collection.metadata, **where
                )
            collection._flightreel_found = True
        return (yield from super().send(request))


class ServerCall(_ChromaCall):
    reads = frozenset(_SERVER_READS.split())
    setting_up = frozenset(f"{_SERVER_READS} {_OPENING}".split())
    unrecorded_arguments = frozenset({"tenant", "database", "configuration", "schema", "id"})

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(method, client, args, kwargs)
        self.name = f"chroma {self.verb.lstrip('_')}"
        configured = dict(self.arguments.get("configuration") or {})
        configured.pop("embedding_function", None)
        self.state = configured or None

    def is_in_process(self) -> bool:
        return _is_in_process(self.client)

    def proceed(self) -> Any:
        if self.verb == "get_user_identity" and not isinstance(self.client, FastAPI | AsyncFastAPI):
            return self.method(self.client)  # an embedded store's is a constant
        return super().proceed()

    def stand_in(self) -> Steps[Any]:
        given = self.arguments
        where = {"tenant": "default_tenant", "database": "default_database"}
        where |= {name: given[name] for name in where if name in given}
        if self.verb == "get_user_identity":
            return UserIdentity(user_id="", tenant=where["tenant"], databases=[where["database"]])
        if not self.verb.endswith("_collection"):
            return {"list_collections": [], "get_max_batch_size": 5000}.get(self.verb, 0)
        try:
            with calls.unrecorded():
                return (yield self.client.get_collection(name=given["name"], **where))
        except Exception:
            this_process.import_needs_run = True
        model = Model(uuid.uuid4(), given["name"], {}, None, given.get("metadata"), None, **where)
        _served.add(model.id)
        return model

    def to_result(self, output: Json) -> Any:
        result = super().to_result(output)
        _served.update(
            each.id for each in (result if type(result) is list else [result]) if type(each) is Model
        )
        return result


def _is_in_process(client: Any) -> bool:
    if not type(client).__module__.startswith("chromadb."):
        return False
    server = getattr(client, "_server", client)
    return not isinstance(server, FastAPI | AsyncFastAPI) and not server.get_settings().is_persistent


class _Unopened:
    """Stands for an embedded store's files until a live call needs them."""

    def __init__(self, server: Any, start: Any) -> None:
        self._server, self._start = server, start

    def __getattr__(self, name: str) -> Any:
        self._start()
        return getattr(self._server.bindings, name)


def _start_lazily(start: Any, server: Any) -> None:
    if this_process.guarded() and not _is_in_process(server):
        server.bindings = _Unopened(server, partial(start, server))
    else:
        start(server)


def hooks() -> Iterator[Hook | Needs]:
    in_process_tests.append(_is_in_process)
    for collection in (Collection, AsyncCollection):
        yield Needs(collection, "query get add _client _model _embedding_function")
        yield from hooks_on(collection, f"{_READS} {_WRITES}", CollectionCall)
    for server in (FastAPI, AsyncFastAPI):
        yield from hooks_on(server, f"{_SERVER_READS} {_SERVER_WRITES}", ServerCall)


def embedded_hooks() -> Iterator[Hook]:
    """The thin client has no embedded store."""
    from chromadb.api.rust import RustBindingsAPI

    yield Hook(RustBindingsAPI, "start", _start_lazily)
    yield from hooks_on(RustBindingsAPI, f"{_SERVER_READS} {_SERVER_WRITES}", ServerCall)
