"""Retrievers, which are read-only tools."""

from collections.abc import Callable
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from flightreel import calls, values
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.hooks import Hook, Needs

_SEARCH_SETTINGS = ("search_type", "search_kwargs", "k")


class RetrieverCall(calls.Call):
    def __init__(self, retriever: BaseRetriever, request: dict[str, Any]) -> None:
        fields = vars(retriever)
        super().__init__(
            Kind.TOOL,
            retriever.get_name(),
            request,
            read_only=True,
            code=retriever._get_relevant_documents,
            state={name: fields[name] for name in _SEARCH_SETTINGS if name in fields} or None,
            attributes={"gen_ai.tool.type": "datastore"},
        )

    def to_request(self, edit: Json) -> Any:
        request = super().to_request(edit)
        if not (isinstance(request, dict) and "query" in request):
            raise ValueError("a retriever's input is an object with `query`")
        return request

    def from_answer(self, answer: Json) -> Any:
        items = values.decode(answer)
        return [as_document(item) for item in (items if isinstance(items, list) else [items])]


def as_document(item: Any) -> Document:
    if isinstance(item, Document):
        return item
    return Document(**item) if isinstance(item, dict) else Document(item)


def _retrieving(make: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(method: Any, retriever: BaseRetriever, /, *args: Any, **kwargs: Any) -> Any:
        def invoke(input: Any, config: Any = None, **options: Any) -> Any:
            tracing = {name: options.pop(name) for name in ("run_id", "verbose") if name in options}

            def retrieve(request: dict[str, Any]) -> Any:
                rest = {name: value for name, value in request.items() if name != "query"}
                return method(retriever, request["query"], config, **rest, **tracing)

            call = calls.describe(RetrieverCall, retriever, {"query": input, **options})
            return make(call, retrieve) if call else method(retriever, *args, **kwargs)

        return (
            invoke(*args, **kwargs) if calls.is_intercepted(Kind.TOOL) else method(retriever, *args, **kwargs)
        )

    return wrapper


HOOKS = [
    Hook(BaseRetriever, "invoke", _retrieving(calls.run)),
    Hook(BaseRetriever, "ainvoke", _retrieving(calls.arun)),
    Needs(BaseRetriever, "_get_relevant_documents"),
]
