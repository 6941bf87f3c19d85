"""Before 2.16 no function sees every request, so each model class is hooked at its two public methods."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic_ai.models import Model, ModelRequestContext, StreamedResponse

from flightreel.integrations.hooks import Hook


class WholeStream(StreamedResponse):
    """A finished response as a stream, with one event for each part."""

    def __init__(self, response: Any, parameters: Any) -> None:
        super().__init__(parameters)
        self._whole = response

    async def _get_event_iterator(self) -> AsyncIterator[Any]:
        for part in self._whole.parts:
            yield self._parts_manager.handle_part(vendor_part_id=None, part=part)

    async def close_stream(self) -> None:
        pass

    def get(self) -> Any:
        return self._whole

    usage = property(lambda self: self._whole.usage)
    model_name = property(lambda self: self._whole.model_name or "")
    provider_name = property(lambda self: self._whole.provider_name)
    provider_url = property(lambda self: self._whole.provider_url)
    timestamp = property(lambda self: self._whole.timestamp)


def hooks(request: Callable[..., Any], stream: Callable[..., Any]) -> list[Hook]:
    return [
        Hook(Model, "request", _with_context(request), "messages", subclasses=True),
        Hook(Model, "request_stream", _with_context(stream), "messages", subclasses=True),
    ]


def _with_context(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Hands `wrapper` the arguments as later releases do."""

    def method(
        original: Any,
        model: Any,
        messages: Any,
        model_settings: Any,
        model_request_parameters: Any,
        *rest: Any,
        **options: Any,
    ) -> Any:
        def send(model: Any, *, request_context: Any) -> Any:
            sent = request_context
            return original(
                model, sent.messages, sent.model_settings, sent.model_request_parameters, *rest, **options
            )

        context = ModelRequestContext(
            model=model,
            messages=messages,
            model_settings=model_settings,
            model_request_parameters=model_request_parameters,
        )
        return wrapper(send, model, request_context=context)

    return method
