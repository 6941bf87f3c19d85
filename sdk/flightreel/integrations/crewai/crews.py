"""A crew is a graph, and its tasks are the nodes."""

import json
from collections.abc import Callable
from typing import Any

from crewai import BaseLLM, TaskOutput
from pydantic import BaseModel

from flightreel import calls
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.crewai import bookkeeping, outside_tasks, pictures

INPUTS, CONTEXT = "inputs", "context"
ASYNC = "is_async"  # among a run's options


class CrewAIStep(from_top.FrameworkStep):
    """Its output is the structured one, or else the text."""

    integration = "crewai"
    servable = False
    tools: Any = ()
    """Those that its agent is offered."""

    def to_output(self, result: Any) -> Any:
        if not hasattr(result, "raw"):
            return result  # from an `after_kickoff` callback
        return result.pydantic or getattr(result, "json_dict", None) or result.raw


def fields_of(output: Any) -> dict[str, Any]:
    """The fields of a result that has this output."""
    if isinstance(output, BaseModel):
        return {"raw": output.model_dump_json(), "pydantic": output}
    return {"raw": json.dumps(output), "json_dict": output} if isinstance(output, dict) else {"raw": output}


class CrewStep(CrewAIStep):
    types = {INPUTS: dict[str, Any] | None}  # noqa: RUF012

    def __init__(self, crew: Any, inputs: Any) -> None:
        super().__init__(Kind.GRAPH, "", {INPUTS: inputs})
        self.crew = crew

    def picture(self) -> from_top.Picture:
        return pictures.of_crew(self.crew)

    def entry(self) -> dict[str, Any]:
        return outside_tasks.entry(self.crew)


def kickoff(original: Callable[..., Any], crew: Any, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
    return _kickoff(from_top.run, original, crew, inputs, *args, **kwargs)


def akickoff(original: Callable[..., Any], crew: Any, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
    return _kickoff(from_top.arun, original, crew, inputs, *args, **kwargs)


def _kickoff(
    how: Any,
    original: Any,
    crew: Any,
    inputs: Any,
    input_files: Any = None,
    from_checkpoint: Any = None,
    **rest: Any,
) -> Any:
    if crew.stream or from_checkpoint is not None:  # it is about to call itself again
        return original(crew, inputs, input_files, from_checkpoint, **rest)
    bookkeeping.untraced(crew)
    step = CrewStep(crew, inputs)
    step.options = {"input_files": input_files, ASYNC: how is from_top.arun or None, **rest}

    def start(given: dict[str, Any]) -> Any:
        outside_tasks.restore(crew)
        return original(crew, given[INPUTS], input_files, **rest)

    return how(step, start)


class TaskStep(CrewAIStep):
    types = {CONTEXT: str | None, INPUTS: dict[str, Any]}  # noqa: RUF012

    def __init__(self, task: Any, agent: Any, context: Any, tools: Any) -> None:
        outer = from_top.enclosing()
        self.crew = crew = outer.crew if isinstance(outer, CrewStep) else None
        self.task, self.agent, self.tools = task, agent or task.agent, tools or task.tools or ()
        names = zip(pictures.task_names(crew), crew.tasks, strict=True) if crew else ()
        name = next((name for name, each in names if each is task), task.name or "task")
        super().__init__(Kind.NODE, name, {CONTEXT: context})
        self.output_type = task.output_pydantic or (dict[str, Any] if task.output_json else str)
        # What a callback or a file is for, only running it gives. The last task precedes no other.
        leaves = task.callback or task.output_file or getattr(task, "artifact", None)
        self.servable = bool(crew and task is not crew.tasks[-1] and not leaves and not crew.step_callback)
        self._served: dict[str, Any] = {}
        outside_tasks.note_reached(task)
        self._tokens = [dict(usage) for usage in self._usages()]

    def state(self) -> dict[str, Any]:
        return {INPUTS: self.crew._inputs or {}} if self.crew else {}

    def set_state(self, state: dict[str, Any]) -> None:
        assert self.crew
        self.crew._interpolate_inputs(state[INPUTS])
        self.crew._inputs = state[INPUTS]

    def exit(self, result: Any) -> dict[str, Any]:
        tokens = [
            {key: count - before.get(key, 0) for key, count in usage.items() if count != before.get(key, 0)}
            for usage, before in zip(self._usages(), self._tokens, strict=True)
        ]
        fields = {key: getattr(result, key, None) for key in ("raw", "messages", "tool_failures")}
        return {"tokens": tokens, "fields": {key: value for key, value in fields.items() if value}}

    def repeat(self, exit: dict[str, Any]) -> None:
        self._served = exit.get("fields", {})
        for usage, spent in zip(self._usages(), exit.get("tokens", ()), strict=False):
            usage.update({key: usage.get(key, 0) + count for key, count in spent.items()})

    def to_result(self, output: Any, result: Any) -> Any:
        task = self.task
        task.agent = self.agent
        task.output = TaskOutput(
            name=task.name or task.description,
            description=task.description,
            expected_output=task.expected_output,
            agent=self.agent.role,
            output_format=task._get_output_format(),
            **fields_of(output) | self._served,
        )
        return task.output

    def _usages(self) -> list[dict[str, int]]:
        """The counters that the crew's `token_usage` adds up."""
        members = [*self.crew.agents, self.agent] if self.crew and self.agent else []
        models = {id(each.llm): each.llm for each in members if isinstance(each.llm, BaseLLM)}
        return [model._token_usage for model in models.values()]


def execute(original: Callable[..., Any], task: Any, agent: Any, context: Any, tools: Any) -> Any:
    step = calls.describe(TaskStep, task, agent, context, tools)
    if step is None:
        return original(task, agent, context, tools)
    return from_top.run(step, lambda given: original(task, agent, given[CONTEXT], tools))


def aexecute(original: Callable[..., Any], task: Any, agent: Any, context: Any, tools: Any) -> Any:
    step = calls.describe(TaskStep, task, agent, context, tools)
    if step is None:
        return original(task, agent, context, tools)
    return from_top.arun(step, lambda given: original(task, agent, given[CONTEXT], tools))


def execute_in_thread(
    original: Callable[..., Any], task: Any, agent: Any, context: Any, tools: Any, future: Any
) -> None:
    try:
        original(task, agent, context, tools, future)
    except ReplayStopped as stop:  # CrewAI hands on only an Exception, and would wait for ever
        future.set_exception(stop)
