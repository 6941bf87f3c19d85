"""PyMongo, sync and async: the methods of collections, databases and clients."""

from __future__ import annotations

import copy
import importlib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

import bson
from pymongo import operations, results

from flightreel import calls, values
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations import chance
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores import mongo_cursors, mongo_transactions
from flightreel.integrations.data.stores.call import aunseen, drive, make, unseen
from flightreel.integrations.data.stores.methods import MethodCall, hooks_on
from flightreel.integrations.data.stores.mongo_cursors import Batch, Reading
from flightreel.integrations.data.stores.mongo_transactions import Transaction
from flightreel.integrations.hooks import Hook, Needs

_READS = """find_one count_documents estimated_document_count distinct index_information
    list_collection_names list_database_names server_info"""
_WRITES = """insert_one insert_many replace_one update_one update_many delete_one delete_many bulk_write
    find_one_and_delete find_one_and_replace find_one_and_update create_index create_indexes drop drop_index
    drop_indexes rename create_search_index create_search_indexes drop_search_index update_search_index
    create_collection drop_collection drop_database validate_collection command"""
_CURSORS = "aggregate list_indexes list_search_indexes list_collections list_databases"
_GREETINGS = frozenset({"ping", "hello", "ismaster", "buildinfo"})
_READ_COMMANDS = _GREETINGS | {
    *("find", "count", "distinct", "aggregate", "explain", "collstats", "dbstats", "serverstatus"),
    *("listcollections", "listdatabases", "listindexes", "connectionstatus"),
}
_RESULTS: dict[str, Callable[[Any], Any]] = {
    "insert_one": lambda key: results.InsertOneResult(key, True),
    "insert_many": lambda keys: results.InsertManyResult(keys, True),
    **dict.fromkeys(
        ("update_one", "update_many", "replace_one"),
        lambda count: results.UpdateResult({"n": count, "nModified": count}, True),
    ),
    **dict.fromkeys(("delete_one", "delete_many"), lambda count: results.DeleteResult({"n": count}, True)),
}
"""From the plain answer that a person would give to a held write."""


class MongoCall(MethodCall):
    family, system = "mongo", "mongodb"
    reads = frozenset(f"{_READS} {_CURSORS} options".split())
    setting_up = frozenset(
        {"create_index", "create_indexes", "create_collection", "command", "server_info"}
        | {"index_information", "list_collection_names"}
    )
    unrecorded_arguments = frozenset({"session", "comment", "read_preference", "codec_options"})

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if method.__name__ == "insert_many":  # which reads them all at once too
            args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
            kwargs = {
                name: list(each) if isinstance(each, Iterator) else each for name, each in kwargs.items()
            }
        super().__init__(method, client, args, kwargs)
        if self.verb == "command":
            command = self.arguments["command"]
            word = (command if isinstance(command, str) else next(iter(command))).lower()
            self.read_only, self.sets_up = word in _READ_COMMANDS, word in _GREETINGS
        self.read_only &= not _stores(self.request)
        orders = _orders(self.request)
        self.state = mongo_cursors.reading_options(client) | ({"sort": orders} if orders else {}) or None
        self._unkeyed = _unkeyed(self.arguments)
        self._was_served = False
        bound = getattr(type(_client_of(client)), "_get_bound_session", None)
        session = self.arguments.get("session") or (bound and bound(_client_of(client)))
        self._transaction = None if self.read_only else Transaction.of(session)

    def place(self) -> dict[str, Any]:
        """A database may go by another name on another machine."""
        return {"collection": self.client.name} if hasattr(type(self.client), "full_name") else {}

    def proceed(self) -> Any:
        if self._transaction:
            return drive(self._in_transaction(self._transaction), self.is_async)
        return super().proceed()

    def _in_transaction(self, transaction: Transaction) -> Steps[Any]:
        try:
            result = yield make(self, self.is_async)
        except calls.Rejected:
            transaction.withheld = True
            raise
        if self._was_served:
            transaction.owed.append(self._as_it_is_now())
        transaction.withheld |= not (self.ran or self._was_served)
        return result

    def _as_it_is_now(self) -> Any:
        """The application may go on to change the documents that it passed."""
        given = {
            name: value if name in self.unrecorded_arguments else copy.deepcopy(value)
            for name, value in self.arguments.items()
        }

        def send() -> Steps[Any]:
            return (yield self.method(self.client, **given))

        return send

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        if self._transaction:
            yield from self._transaction.catch_up()
        return (yield from super().send(request))

    def stand_in(self) -> Steps[Any]:
        if self.verb == "create_index":
            options = {name: each for name, each in self.request.items() if name == "name"}
            return (yield operations.IndexModel(self.arguments["keys"], **options).document["name"])
        if self.verb == "create_indexes":
            return [each.document["name"] for each in self.arguments["indexes"]]
        if self.verb == "create_collection":
            return self.client[self.arguments["name"]]
        return {"list_collection_names": [], "index_information": {}}.get(self.verb, {"ok": 1.0})

    def is_receipt(self, result: Any) -> bool:
        return not self.read_only and not self.verb.startswith(("find_one_and", "command"))

    def fields(self, result: Any) -> dict[str, Any]:
        fields = super().fields(None if self.verb == "create_collection" else result)
        keys = [document["_id"] for document in self._unkeyed if "_id" in document]
        return fields | {"generated": values.encode(keys)} if keys else fields

    def to_request(self, edit: Json) -> Any:
        request = super().to_request(edit)
        if self.read_only and (_stores(request) or request.get("command") != self.request.get("command")):
            raise ValueError("a read cannot be edited into a write")
        return request

    def to_result(self, output: Json) -> Any:
        self._was_served = True
        for document, key in zip(self._unkeyed, values.decode(output.get("generated", [])), strict=False):
            document["_id"] = key
        return (
            self.client[self.request["name"]]
            if self.verb == "create_collection"
            else super().to_result(output)
        )

    def from_answer(self, answer: Json) -> Any:
        result = super().from_answer(answer)
        self._was_served = False
        if self.verb not in _RESULTS or type(result).__module__ == results.__name__:
            return result
        if self.verb.startswith("insert"):
            for document in self._unkeyed:
                document["_id"] = bson.ObjectId()
            if not result:
                keys = [each["_id"] for each in _documents(self.arguments)]
                result = keys if self.verb == "insert_many" else keys[0]
        elif not isinstance(result, int):
            raise ValueError("the answer must be the number of documents that it changed")
        return _RESULTS[self.verb](result)


class CursorCall(MongoCall):
    """It fetches the first batch at once. A served result is a `Batch` until the call has ended."""

    def proceed(self) -> Any:
        return drive(self._opened(), self.is_async)

    def _opened(self) -> Steps[Any]:
        cursor = yield make(self, self.is_async)
        served = isinstance(cursor, Batch)
        if served:
            owner, batch = self.client, cursor
            database = owner.admin if owner is _client_of(owner) else owner
            collection = owner if self.place() else database["$cmd"]
            cursor = _class(self.is_async, "command_cursor", "CommandCursor")(
                collection, {"id": 0, "firstBatch": batch.documents}, None
            )
            cursor._killed = not batch.more
        if not cursor._killed:
            request = {**self.request, "of": self.verb}
            Reading(request, self.state, self._reopen, len(cursor._data), served).attach(cursor)
        return cursor

    def _reopen(self, _cursor: Any) -> Steps[Any]:
        return self.send(self.request)

    def is_receipt(self, result: Any) -> bool:
        return False

    def fields(self, result: Any) -> dict[str, Any]:
        batch = result if isinstance(result, Batch) else Batch.of(result)
        return super().fields(batch.documents) | batch.marks()

    def to_result(self, output: Json) -> Batch:
        return Batch.recorded(super().to_result(output), output)


def _client_of(owner: Any) -> Any:
    """Any other attribute of theirs is a collection or a database."""
    for parent in ("database", "client"):
        owner = getattr(owner, parent) if hasattr(type(owner), parent) else owner
    return owner


def _stages(request: dict[str, Any]) -> list[Mapping[str, Any]]:
    command = request.get("command")
    stages = request.get("pipeline") or (command.get("pipeline") if isinstance(command, Mapping) else None)
    return [each for each in stages if isinstance(each, Mapping)] if isinstance(stages, list | tuple) else []


def _orders(request: dict[str, Any]) -> list[list[str]]:
    """Of each sort, the keys. Two dicts are equal whatever order theirs are in."""
    command = request.get("command")
    sorts = [request.get("sort"), command.get("sort") if isinstance(command, Mapping) else None]
    sorts += [stage.get("$sort") for stage in _stages(request)]
    return [list(each) for each in sorts if isinstance(each, Mapping)]


def _stores(request: dict[str, Any]) -> bool:
    return any("$out" in stage or "$merge" in stage for stage in _stages(request))


def _documents(arguments: dict[str, Any]) -> list[Any]:
    """Those that are inserted."""
    many = arguments.get("documents") or arguments.get("requests") or arguments.get("models") or ()
    listed = [arguments.get("document"), *(many if isinstance(many, list | tuple) else ())]
    found = (each._doc if isinstance(each, operations.InsertOne) else each for each in listed)
    return [each for each in found if isinstance(each, MutableMapping)]


def _unkeyed(arguments: dict[str, Any]) -> list[Any]:
    """PyMongo writes the key that it generates into the application's own document."""
    return [document for document in _documents(arguments) if "_id" not in document]


def _connect_lazily(init: Any, client: Any, /, *args: Any, **kwargs: Any) -> None:
    if this_process.guarded() and len(args) < 5:
        kwargs["connect"] = False
    init(client, *args, **kwargs)


def _new_object_id(init: Any, key: Any, oid: Any = None) -> None:
    init(key, oid)
    if oid is None and (drawn := chance.draw("objectid", str(key))) != str(key):
        init(key, drawn)


def _class(is_async: bool, module: str, name: str) -> Any:
    package, prefix = ("asynchronous", "Async") if is_async else ("synchronous", "")
    return getattr(importlib.import_module(f"pymongo.{package}.{module}"), prefix + name)


def hooks() -> Iterator[Hook | Needs]:
    yield Hook(bson.ObjectId, "__init__", _new_object_id, takes="oid")
    yield Needs(operations.InsertOne, "_doc")
    for is_async in (False, True):
        of = partial(_class, is_async)
        for owner in (
            of("collection", "Collection"),
            of("database", "Database"),
            of("mongo_client", "MongoClient"),
        ):
            yield from hooks_on(owner, f"{_READS} {_WRITES}", MongoCall)
            yield from hooks_on(owner, _CURSORS, CursorCall)
        yield from hooks_on(of("collection", "Collection"), "options", MongoCall)
        for cursor in (of("cursor", "Cursor"), of("command_cursor", "CommandCursor")):
            yield Hook(cursor, "_refresh", partial(mongo_cursors.refreshing, is_async))
            yield Needs(cursor, "_data _killed _id _collection")
        yield Needs(of("cursor", "Cursor"), mongo_cursors.FIND_ATTRIBUTES)
        session = of("client_session", "ClientSession")
        yield Hook(session, "commit_transaction", partial(mongo_transactions.committing, is_async))


def replay_hooks() -> Iterator[Hook]:
    """A client connects only for a live call. What it then does to keep its connections is no call."""
    calls.transports.append("pymongo.periodic_executor.")
    for is_async in (False, True):
        client = _class(is_async, "mongo_client", "MongoClient")
        session = _class(is_async, "client_session", "ClientSession")
        passing = aunseen if is_async else unseen
        yield Hook(client, "__init__", _connect_lazily, takes="connect")
        yield from (Hook(client, name, passing) for name in ("close", "_close_cursor_now"))
        yield Hook(session, "abort_transaction", passing)
        yield Hook(session, "start_transaction", mongo_transactions.starting)
