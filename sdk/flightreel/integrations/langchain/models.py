"""Chat models. A reply is served from the model's HTTP requests, or else rebuilt from its message."""

import functools
import json
from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.globals import get_llm_cache
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    convert_to_messages,
    message_chunk_to_message,
)
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel

from flightreel import calls, values
from flightreel.calls import chat
from flightreel.calls.call import patched
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook, Needs
from flightreel.recording import current_step

# How a request travels does not change its reply.
_TRANSPORT = frozenset(
    [
        "stream",
        "streaming",
        "stream_options",
        "stream_usage",
        "model_name",
        "max_retries",
        "timeout",
        "default_request_timeout",
        "request_timeout",
        "extra_headers",
        "ls_structured_output_format",
        "structured_output_format",
    ]
)


class ChatCall(calls.Call):
    """The result is a ChatResult; of a stream, a message."""

    has_wire = True
    from_cache = False

    def __init__(self, model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]) -> None:
        self._options = options
        self._pieces = chat.Pieces()
        fields = vars(model)
        named = (options.get("model"), fields.get("model_name"), fields.get("model"), fields.get("model_id"))
        name = next((name for name in named if name and isinstance(name, str)), type(model).__name__)
        unlisted = {"mcp_servers": fields.get("mcp_servers")}  # of ChatAnthropic
        parameters = {
            key: _shown(value)
            for key, value in {**unlisted, **model._identifying_params, **options}.items()
            if value is not None and key not in _TRANSPORT
        }
        self._asked = {"messages": messages, **parameters}
        super().__init__(Kind.MODEL, name, self._asked, attributes=chat.attributes(name, model._llm_type))

    @property
    def edited(self) -> bool:
        return self.request is not self._asked

    def options(self) -> dict[str, Any]:
        """The keyword arguments of the real call."""
        if not self.edited:
            return self._options
        changed = {key: value for key, value in self.request.items() if value is not self._asked.get(key)}
        changed.pop("messages", None)
        return self._options | changed

    def to_output(self, result: Any) -> Any:
        messages = [self._without_parsed(message) for message in _messages(result)]
        return messages[0] if len(messages) == 1 else messages

    def facts(self, result: Any) -> dict[str, Any]:
        message = _messages(result)[0]
        usage, about = getattr(message, "usage_metadata", None) or {}, message.response_metadata
        if self.from_cache:  # the reply repeats the usage of the call that filled the cache
            usage = {}
        asked, said = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
        return chat.Usage(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            cache_read=asked.get("cache_read"),
            cache_write=asked.get("cache_creation"),
            reasoning=said.get("reasoning"),
            audio_input=asked.get("audio"),
            audio_output=said.get("audio"),
        ).facts(about.get("model_name") or about.get("model"), about.get("id"))

    def join(self, chunks: list[Any]) -> Any:
        if not chunks:
            return AIMessage("")
        if all(isinstance(chunk.content, str) for chunk in chunks):
            self._pieces = chat.Pieces(chunk.content for chunk in chunks)
        return message_chunk_to_message(chunks[0] + chunks[1:] if chunks[1:] else chunks[0])

    def exit(self) -> dict[str, Any] | None:
        return self._pieces.exit()

    def repeat(self, exit: dict[str, Json]) -> None:
        self._pieces = chat.Pieces.recorded(exit)

    def comparable(self, request: Json) -> Json:
        return chat.with_sorted_tools(request)

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("a model's input is an object with `messages`")
        request = self.request | patched(self.request, edit)
        try:
            return request | {"messages": convert_to_messages(request["messages"])}
        except NotImplementedError as error:
            raise ValueError(f"messages: {error}") from None

    def to_result(self, output: Json) -> Any:
        decoded = values.decode(output)
        return self._result(decoded if isinstance(decoded, list) else [decoded])

    def from_answer(self, answer: Json) -> Any:
        decoded = values.decode(answer)
        if isinstance(decoded, list) and decoded and all(isinstance(item, AIMessage) for item in decoded):
            return self._result(decoded)
        return self._result([decoded if isinstance(decoded, AIMessage) else self._message(decoded)])

    def split(self, result: Any) -> list[AIMessageChunk]:
        pieces = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"]}
            for call in result.tool_calls
        ]
        pieces += [
            {key: call.get(key) for key in ("name", "args", "id")} for call in result.invalid_tool_calls
        ]
        kept = ("id", "name", "additional_kwargs", "response_metadata", "usage_metadata")
        fields = {name: getattr(result, name) for name in kept}
        fields["tool_call_chunks"] = [piece | {"index": index} for index, piece in enumerate(pieces)]
        *texts, last = (
            self._pieces.cut(result.content) if isinstance(result.content, str) else [result.content]
        )
        leading = [AIMessageChunk(content=text, id=result.id) for text in texts]
        return [*leading, AIMessageChunk(content=last, **fields, chunk_position="last")]

    def _message(self, answer: Any) -> AIMessage:
        """From text, `{"content": ..., "tool_calls": [...]}`, or the structured output itself."""
        if chat.is_message(answer):
            content, asked = answer.get("content") or "", chat.tool_calls_of(answer)
        elif not isinstance(answer, str) and (forced := self._forced_tool()):
            content, asked = "", [chat.ToolCall(chat.new_call_id(), forced, answer)]
        else:
            content, asked = chat.as_text(answer), []
        return AIMessage(content, tool_calls=[call._asdict() for call in asked])

    def _forced_tool(self) -> str | None:
        tools = self._options.get("tools") or []
        if len(tools) == 1 and self._options.get("tool_choice") not in (None, "auto", "none"):
            return str(tools[0].get("function", tools[0])["name"])
        return None

    def _result(self, messages: list[Any]) -> Any:
        if (schema := self._schema()) is not None:
            for message in messages:
                if message.text and not message.tool_calls:
                    message.additional_kwargs["parsed"] = schema.model_validate_json(message.text)
        if self.streamed:
            return messages[0]
        return ChatResult(generations=[ChatGeneration(message=message) for message in messages])

    def _without_parsed(self, message: BaseMessage) -> BaseMessage:
        """The parsed object repeats the content, and would go stale if a person edited that."""
        if self._schema() is None or message.additional_kwargs.get("parsed") is None or not message.text:
            return message
        rest = {key: value for key, value in message.additional_kwargs.items() if key != "parsed"}
        return message.model_copy(update={"additional_kwargs": rest})

    def _schema(self) -> type[BaseModel] | None:
        schema = self._options.get("response_format")
        return schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None


def _messages(result: Any) -> list[BaseMessage]:
    return [each.message for each in result.generations] if isinstance(result, ChatResult) else [result]


def _shown(value: Any) -> Any:
    return _json_schema(value) if isinstance(value, type) and issubclass(value, BaseModel) else value


@functools.lru_cache(maxsize=256)
def _json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


def _describe(model: BaseChatModel, prompt: Any, options: dict[str, Any]) -> ChatCall | None:
    return calls.describe(ChatCall, model, prompt, options) if calls.is_intercepted(Kind.MODEL) else None


def _uncached(method: Any, model: BaseChatModel) -> Any:
    """A replay neither fills the application's cache nor takes a live reply from it."""
    if this_process.replay and (model.cache is not None or get_llm_cache() is not None):
        model = model.model_copy(update={"cache": False})
    return functools.partial(method, model)


def _generating(make: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(method: Any, model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
        def generate(messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> Any:
            call = _describe(model, messages, {"stop": stop, **options})
            if call is None:
                return method(model, *args, **kwargs)
            real = _uncached(method, model)
            return make(
                call, lambda request: real(request["messages"], run_manager=run_manager, **call.options())
            )

        return generate(*args, **kwargs)

    return wrapper


def _streaming(make: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(method: Any, model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
        def stream(input: Any, config: Any = None, **options: Any) -> Any:
            try:
                messages = model._convert_input(input).to_messages()
            except Exception:
                return method(model, *args, **kwargs)  # which raises the same, when it is first read
            call = _describe(model, messages, options)
            if call is None:
                return method(model, *args, **kwargs)
            real = _uncached(method, model)
            return make(
                call,
                lambda request: real(request["messages"] if call.edited else input, config, **call.options()),
            )

        return stream(*args, **kwargs) if calls.is_intercepted(Kind.MODEL) else method(model, *args, **kwargs)

    return wrapper


def _note_chunk(method: Any, manager: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`invoke` streams too, when a graph's caller asks for tokens."""
    if (step := current_step()) and (active := step.call):
        active.saw_chunk()
    return method(manager, *args, **kwargs)


def _note_cache_hit(method: Any, model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
    if (step := current_step()) and step.call and isinstance(call := step.call.call, ChatCall):
        call.from_cache = True
    return method(model, *args, **kwargs)


HOOKS = [
    Hook(BaseChatModel, "_convert_cached_generations", _note_cache_hit),
    Hook(BaseChatModel, "_generate_with_cache", _generating(calls.run), "messages run_manager"),
    Hook(BaseChatModel, "_agenerate_with_cache", _generating(calls.arun), "messages run_manager"),
    Hook(BaseChatModel, "stream", _streaming(calls.stream)),
    Hook(BaseChatModel, "astream", _streaming(calls.astream)),
    Needs(BaseChatModel, "_convert_input _identifying_params _llm_type"),
    *(
        Hook(manager, name, _note_chunk)
        for manager in (CallbackManagerForLLMRun, AsyncCallbackManagerForLLMRun)
        for name in ("on_llm_new_token", "on_stream_event")
        if hasattr(manager, name)
    ),
]
