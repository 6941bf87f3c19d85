"""What a person is asked is a tool call, so that a replay gives the recorded answer and notifies nobody."""

import inspect
from collections.abc import Callable
from typing import Any

from crewai.flow.async_feedback.types import HumanFeedbackPending

from flightreel import calls
from flightreel.core.spanformat import Json, Kind
from flightreel.recording import LiveStep

FEEDBACK = "human_feedback"


class Question(calls.Call):
    def __init__(self, name: str, request: dict[str, Any], context: Any = None) -> None:
        super().__init__(Kind.TOOL, name, request)
        self._context = context

    def to_request(self, edit: Json) -> Any:
        raise ValueError("a question cannot be edited; replace its answer instead")

    def from_answer(self, answer: Json) -> Any:
        if not isinstance(answer, str):
            raise ValueError("the answer is text")
        return answer

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        if pending := isinstance(error, HumanFeedbackPending):
            step.pause(self.request)
        return pending

    def pause_again(self, value: Json) -> None:
        if self._context:
            raise HumanFeedbackPending(self._context)


def ask(original: Callable[..., Any], flow: Any, message: str, *args: Any, **kwargs: Any) -> Any:
    return calls.run(
        Question("ask", {"message": message}), lambda _: original(flow, message, *args, **kwargs)
    )


def request_feedback(
    original: Callable[..., Any], flow: Any, message: str, output: Any, *args: Any, **kwargs: Any
) -> Any:
    question = Question(FEEDBACK, {"message": message, "output": output})
    return calls.run(question, lambda _: original(flow, message, output, *args, **kwargs))


def prompt(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return calls.run(Question(FEEDBACK, {}), lambda _: original(*args, **kwargs))


async def aprompt(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return await calls.arun(Question(FEEDBACK, {}), lambda _: original(*args, **kwargs))


def resolve_provider(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    provider = original(*args, **kwargs)
    return None if provider is None else _Provider(provider)


class _Provider:
    def __init__(self, provider: Any) -> None:
        self._request = provider.request_feedback

    def request_feedback(self, context: Any, flow: Any) -> Any:
        question = Question(FEEDBACK, {"message": context.message, "output": context.method_output}, context)
        run: Any = calls.arun if inspect.iscoroutinefunction(self._request) else calls.run
        return run(question, lambda _: self._request(context, flow))
