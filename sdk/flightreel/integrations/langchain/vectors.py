"""The `VectorStore` and `Embeddings` interfaces, whichever store or model is behind them."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from typing import Any

from flightreel import values
from flightreel.calls.callers import called_from
from flightreel.core import code_origin
from flightreel.core.spanformat import Json
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import drive
from flightreel.integrations.data.stores.embedders import embedder_of
from flightreel.integrations.data.stores.methods import MethodCall, hooks_on, in_process_tests
from flightreel.integrations.hooks import Hook
from flightreel.recording import current_step

_SEARCHES = """search similarity_search similarity_search_with_score similarity_search_with_relevance_scores
    similarity_search_by_vector similarity_search_with_score_by_vector max_marginal_relevance_search
    similarity_search_by_vector_with_relevance_scores max_marginal_relevance_search_by_vector get_by_ids"""
_WRITES = "add_texts add_documents add_embeddings delete"
_EMBEDDING = "embed_query embed_documents"
_COLLECTIONS = (
    "collection_name",
    "_collection_name",
    "index_name",
    "_index_name",
    "table_name",
    "_namespace",
)
_SEARCH_SETTINGS = ("distance_strategy", "_distance_strategy", "retrieval_mode", "vector_name")
_IN_MEMORY = frozenset(
    {"InMemoryVectorStore", "FAISS", "DocArrayInMemorySearch", "SKLearnVectorStore", "Annoy", "USearch"}
)


def _with_async(names: str) -> str:
    return " ".join(f"{name} a{name}" for name in names.split())


class _InterfaceCall(MethodCall):
    carried_by_http = encloses = True

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.system = type(client).__name__
        super().__init__(method, client, args, kwargs)
        self.name = f"{self.family} {self.verb.removeprefix('a') if self.is_async else self.verb}"
        self.own_class = not code_origin.is_library(
            getattr(sys.modules.get(type(client).__module__), "__file__", None) or ""
        )
        if self.own_class:
            self.code = inspect.unwrap(method)

    def outer(self) -> _InterfaceCall | None:
        """The call of the same object that this one only helps to carry out."""
        step = current_step()
        call = step.call.call if step and step.call else None
        return call if isinstance(call, _InterfaceCall) and call.client is self.client else None

    def proceed(self) -> Any:
        outer = self.outer()
        if outer and (self.read_only or not outer.read_only):
            return drive(self.within(outer), self.is_async)
        return super().proceed()

    def within(self, outer: _InterfaceCall) -> Steps[Any]:
        return self.send(self.request)


class StoreMethodCall(_InterfaceCall):
    family = "vectorstore"
    reads = frozenset(_with_async(_SEARCHES).split())
    scored: list[Any] | None = None
    """The pairs of document and score from which a search without scores took its result."""

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(method, client, args, kwargs)
        self._served_scores: dict[str, Any] = {}
        if self.read_only:
            fields = getattr(client, "__dict__", {})
            self.state = {name: str(fields[name]) for name in _SEARCH_SETTINGS if fields.get(name)}
            embedders = [each for each in fields.values() if hasattr(type(each), "embed_query")]
            self.state["embedder"] = embedder_of(embedders[0]) if embedders else None

    def place(self) -> dict[str, Any]:
        fields = getattr(self.client, "__dict__", {})
        names = [fields[key] for key in _COLLECTIONS if type(fields.get(key)) is str]
        return {"store": self.system} | ({"collection": "/".join(names)} if names else {})

    def is_in_process(self) -> bool:
        """Of the application's own class, whatever does leave the process is judged as it does."""
        if self.own_class or any(base.__name__ in _IN_MEMORY for base in type(self.client).__mro__):
            return True
        fields = getattr(self.client, "__dict__", {})
        return any(test(fields.get("_client", fields.get("client"))) for test in in_process_tests)

    def within(self, outer: _InterfaceCall) -> Steps[Any]:
        result = yield from self.send(self.request)
        if (
            isinstance(outer, StoreMethodCall)
            and type(result) is list
            and result
            and type(result[0]) is tuple
        ):
            outer.scored = result
        return result

    def fields(self, result: Any) -> dict[str, Any]:
        fields = super().fields(result)
        scores = {id(pair[0]): pair[1] for pair in self.scored or ()}
        if scores and type(result) is list and all(id(document) in scores for document in result):
            return fields | {"scores": values.encode([float(scores[id(each)]) for each in result])}
        return fields | self._served_scores

    def to_result(self, output: Json) -> Any:
        self._served_scores = {"scores": output["scores"]} if "scores" in output else {}
        return super().to_result(output)

    def from_answer(self, answer: Json) -> Any:
        from flightreel.integrations.langchain.retrievers import as_document

        result = super().from_answer(answer)
        if not self.read_only:
            return result
        found = result if isinstance(result, list) else [result]
        if "score" not in self.verb:
            return list(map(as_document, found))
        pairs = [each if isinstance(each, list | tuple) else (each, 1.0) for each in found]
        return [(as_document(document), score) for document, score, *_ in pairs]


class EmbeddingCall(_InterfaceCall):
    family = "embeddings"
    reads = frozenset(_with_async(_EMBEDDING).split())
    setting_up = frozenset({"embed_documents"})

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(method, client, args, kwargs)
        # How that store's constructor learns the length of a vector.
        self.sets_up = args == (["dummy_text"],) and called_from("langchain_qdrant.")

    def place(self) -> dict[str, Any]:
        return {"embedder": embedder_of(self.client)}

    def is_receipt(self, result: Any) -> bool:
        return True  # a vector is no row of a store

    def fields(self, result: Any) -> dict[str, Any]:
        if self.sets_up:
            return {"length": len(result[0])}
        return super().fields([result] if "query" in self.verb else result)

    def to_result(self, output: Json) -> Any:
        if "length" in output:
            return [[0.0] * output["length"]]
        result = super().to_result(output)
        return result[0] if "query" in self.verb and "rows" in output else result


def store_hooks() -> Iterator[Hook]:
    from langchain_core.vectorstores.base import VectorStore

    return hooks_on(VectorStore, _with_async(f"{_SEARCHES} {_WRITES}"), StoreMethodCall, subclasses=True)


def embedding_hooks() -> Iterator[Hook]:
    from langchain_core.embeddings.embeddings import Embeddings

    return hooks_on(Embeddings, _with_async(_EMBEDDING), EmbeddingCall, subclasses=True)
