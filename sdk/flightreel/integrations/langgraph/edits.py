"""Checks a person's JSON against a node's types, and turns it into the node's input."""

import dataclasses
import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BaseChannel
from langgraph.pregel._io import map_output_values
from pydantic import ValidationError

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.langgraph import channels, structure
from flightreel.integrations.langgraph.task import TaskRun, call_signature
from flightreel.values import InvalidValue, annotations
from flightreel.values.diff import same


def fields(json: Json) -> dict[str, Json] | None:
    """The members of an object or a record. None of any other value."""
    if not isinstance(json, dict) or "$value" in json:
        return None
    return {key: item for key, item in json.items() if not key.startswith("$")}


def holds_messages(channel: Any) -> bool:
    reducer = getattr(channel, "operator", None) or getattr(channel, "reducer", None)
    module = getattr(getattr(reducer, "func", reducer), "__module__", None)
    return module == "langgraph.graph.message" or type(channel).__name__ == "TranscriptChannel"


def input_type(graph: structure.Graph, name: str) -> Any:
    builder = getattr(graph, "builder", None)
    return builder.nodes[name].input_schema if builder and name in builder.nodes else Any


def typed(name: str, json: Json, annotation: Any, before: Json = None) -> Any:
    """The value of one field of `before`. An error names the path from that field down."""
    old = fields(before) or {}
    try:
        return values.decode_as(json, annotation, **({"recorded": old[name]} if name in old else {}))
    except InvalidValue as invalid:
        separator = "." if invalid.path and not invalid.path.startswith("[") else ""
        raise type(invalid)(f"{name}{separator}{invalid.path}", invalid.reason) from None


def channel_type(channel: Any) -> Any:
    return list[BaseMessage] if holds_messages(channel) else channel.ValueType


def channel_value(name: str, channel: Any, json: Json, before: Json) -> Any:
    value = typed(name, json, channel_type(channel), before)
    if holds_messages(channel):
        # The reducer, which an edit bypasses, gives each message an id of its own.
        ids: set[str | None] = {None}
        for message in value:
            if isinstance(message, BaseMessage):
                message.id = str(uuid.uuid4()) if message.id in ids else message.id
                ids.add(message.id)
    return value


def changed_fields(edit: Json, before: Json) -> dict[str, Json]:
    """A field that a person left alone keeps its value, also where the JSON only shows a mask."""
    given, old = fields(edit), fields(before) or {}
    if given is None:
        raise InvalidValue("", "should be an object")
    changed = {key: item for key, item in given.items() if key not in old or not same(old[key], item)}
    if not this_process.replay:
        _keep_live_values(changed)
    return changed


def _keep_live_values(json: Json) -> None:
    for path, kind in values.lossy_paths(json):
        raise InvalidValue(path, f"is {kind}, and would replace the real value: fill it in, or undo the edit")


def state_edit(graph: structure.Graph, edit: Json, before: Json) -> dict[str, Any]:
    """The state keys that `edit` changes, as live values."""
    state = channels.Layout(graph.channels).state
    changes = {}
    for name, json in changed_fields(edit, before).items():
        if name in graph.channels and not isinstance(graph.channels[name], BaseChannel):
            raise InvalidValue(name, "is computed by LangGraph, and cannot be set")
        if name not in state:
            raise InvalidValue(name, f"is not a key of the state, which has {', '.join(state)}")
        changes[name] = channel_value(name, graph.channels[name], json, before)
    return changes


def node_input(node: Any, state: Mapping[str, Any]) -> Any:
    """What LangGraph would hand a node. Raises `InvalidValue` where the input's class objects."""
    if isinstance(node.channels, str):
        return state.get(node.channels)
    given = {name: state[name] for name in node.channels if name in state}
    try:
        return node.mapper(given) if node.mapper else given
    except ValidationError as invalid:
        first = invalid.errors()[0]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        raise InvalidValue(path.lstrip("."), first["msg"]) from None
    except (TypeError, ValueError) as invalid:
        raise InvalidValue("", str(invalid)) from None


def declared_fields(annotation: Any) -> dict[str, Any]:
    cls = annotations.class_of(annotations.unwrap(annotation)[0])
    found = annotations.fields_of(cls) if cls else None
    return {name: field.annotation for name, field in (found or {}).items()}


def payload_edit(edit: Json, before: Json, live: Any, annotation: Any) -> Any:
    """The input of a graph, of an entrypoint or of a node that a Send started."""
    if fields(edit) is None or fields(before) is None:
        if not this_process.replay:
            _keep_live_values(edit)
        return values.decode_as(edit, annotation, recorded=before)
    changed = changed_fields(edit, before)
    if not isinstance(live, dict):
        return values.decode_as({**before, **changed}, Any, recorded=before)
    types = declared_fields(annotation)
    for name in changed:
        if types and name not in types and name not in live:
            raise InvalidValue(name, f"is not a key of the input, which has {', '.join({**live, **types})}")
    return live | {name: typed(name, json, types.get(name, Any), before) for name, json in changed.items()}


def graph_input(graph: structure.Graph, edit: Json, before: Json, live: Any) -> Any:
    builder = getattr(graph, "builder", None)
    if builder and isinstance(live, dict) and fields(edit) is not None:
        known = builder.schemas[builder.input_schema]
        changes = state_edit(graph, edit, before)
        for name in changes.keys() - known.keys():
            raise InvalidValue(name, f"is not a key of the graph's input, which has {', '.join(known)}")
        return {**live, **changes}
    return payload_edit(edit, before, live, builder.input_schema if builder else graph.InputType or Any)


def call_edit(run: TaskRun, edit: Json, before: Json) -> Any:
    """The arguments of a `@task`, given by name or as a list."""
    signature, (args, kwargs) = call_signature(run.task), run.task.input
    if fields(edit) is None:
        listed = edit.get("$value") if isinstance(edit, dict) else edit
        if not isinstance(listed, list) or len(listed) > len(signature.parameters):
            raise InvalidValue("", f"should be an object with the arguments of {run.task.name}{signature}")
        edit = dict(zip(signature.parameters, listed, strict=False))
    bound = signature.bind_partial(*args, **kwargs)
    types = annotations.hints(next(structure.functions(run.task.proc)))
    for name, json in changed_fields(edit, before).items():
        parameter = signature.parameters.get(name)
        if parameter is None:
            raise InvalidValue(name, f"is not an argument of {run.task.name}{signature}")
        gathers = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        bound.arguments[name] = typed(name, json, Any if gathers else types.get(name, Any), before)
    return bound.args, bound.kwargs


def apply(run: TaskRun, edit: Json) -> bool:
    """Edit the input of a node that is about to run. Returns whether anything changed."""
    task, graph, loop = run.task, run.invocation.graph, run.invocation.loop
    before = values.encode(run.shown_input())
    if same(before, edit):
        return False
    if run.is_call:
        given = call_edit(run, edit, before)
    elif run.key:
        given = payload_edit(edit, before, task.input, sent_type(graph, task.name, task.input))
    else:
        node = graph.nodes[task.name]
        if isinstance(node.channels, str):
            annotation = loop.specs[node.channels].ValueType
            changes = {node.channels: payload_edit(edit, before, task.input, annotation)}
        else:
            changes = state_edit(graph, edit, before)
        if not changes:
            return False
        set_state(run, changes)
        return True
    run.task = dataclasses.replace(task, input=given)
    return True


def sent_type(graph: structure.Graph, name: str, payload: Any) -> Any:
    """A node with no input type of its own has the state's, though a Send may give it anything."""
    declared = input_type(graph, name)
    builder = getattr(graph, "builder", None)
    if builder and declared is builder.state_schema:
        return (
            declared
            if isinstance(payload, dict) and payload.keys() <= declared_fields(declared).keys()
            else Any
        )
    return declared


def set_state(run: TaskRun, changes: Mapping[str, Any]) -> None:
    """Overwrite channels, so that the node's routers and every later node see the change too."""
    invocation, loop = run.invocation, run.invocation.loop
    if run.reads_state:
        managed = {name: value.get(run.scratchpad) for name, value in loop.managed.items()}
        state = {**invocation.layout.read_state(loop.channels), **managed, **changes}
        given = node_input(loop.nodes[run.task.name], state)
        run.task = dataclasses.replace(run.task, input=given)
    channels.overwrite(loop, changes)
    # `invoke` returns the last state that was streamed, and no node may write after this.
    loop._emit("values", map_output_values, loop.output_keys, True, loop.channels)


def output_edit(run: TaskRun, edit: Json, output: Any = None) -> Any:
    """What a node returns instead. Its state keys are updates: they still pass their reducers."""
    graph, given = run.invocation.graph, fields(edit)
    updates_keys = not run.is_call and hasattr(graph, "builder") and "__root__" not in graph.channels
    if updates_keys and isinstance(edit, str | int | float):
        raise InvalidValue("", "a node's result is an object with the state keys that it updates")
    if run.is_call or given is None or "$type" in edit or not hasattr(graph, "builder"):
        if not this_process.replay:
            _keep_live_values(edit)
        return values.decode(edit)
    kept = output if isinstance(output, dict) else {}
    update = {name: kept[name] for name in given if name in kept}
    for name, json in changed_fields(edit, values.encode(kept)).items():
        if name not in run.invocation.layout.state_names:
            raise InvalidValue(name, "is not a key of the state")
        channel = graph.channels[name]
        replaces = type(channel).__name__ == "LastValue"
        update[name] = typed(name, json, channel.ValueType if replaces else Any)  # type: ignore[union-attr]
    return update
