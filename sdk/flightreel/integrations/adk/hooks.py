"""Where the framework starts a run, a node and a tool."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

from google.adk.agents import BaseAgent, Context
from google.adk.runners import Runner
from google.adk.tools import BaseTool, FunctionTool
from google.adk.workflow import BaseNode
from google.genai import types

from flightreel import calls
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.adk import services, sessions, tools
from flightreel.integrations.adk.picture import ARRANGERS
from flightreel.integrations.adk.steps import INPUT, MESSAGE, RUN_CONFIG, STATE_DELTA, Node, Run, to_content
from flightreel.integrations.hooks import Hook, Needs
from flightreel.recording import current_step, enabled

Events = AsyncGenerator[Any, None]


async def _run(original: Callable[..., Events], runner: Any, **given: Any) -> Events:
    this_process.before_graph()
    fetched = await _fetch(runner, given) if enabled() else []
    session = fetched[0][1] if fetched else None
    run = calls.describe(Run, runner, runner.agent, session, given) if enabled() else None
    message = run and run.arguments[MESSAGE]

    def start(arguments: dict[str, Any]) -> Events:
        if step := current_step():
            step.slots[sessions.FETCHED] = fetched
        changed = {STATE_DELTA: arguments[STATE_DELTA]} if STATE_DELTA in arguments else {}
        if arguments[MESSAGE] is not message:
            changed["new_message"] = to_content(arguments[MESSAGE])
        return original(runner, **given | changed)

    async with aclosing(from_top.astream(run, start) if run else original(runner, **given)) as events:
        async for event in events:
            yield event


async def _fetch(runner: Any, given: dict[str, Any]) -> list[tuple[Any, Any]]:
    """The session is the run's input, so it is read first. If that fails, the framework will fail too."""
    with suppress(Exception):
        asked = {
            "app_name": runner.app_name,
            "user_id": given["user_id"],
            "session_id": given["session_id"],
            "config": getattr(given.get(RUN_CONFIG), "get_session_config", None),
        }
        return [((runner.session_service, asked), await runner.session_service.get_session(**asked))]
    return []


def _run_node(original: Callable[..., Events], node: Any, *, ctx: Any, node_input: Any) -> Events:
    step = _describe(node, lambda: Node(node, ctx.get_invocation_context(), ctx, node_input))
    if step is None:
        return original(node, ctx=ctx, node_input=node_input)
    shown = step.arguments.get(INPUT)

    def start(arguments: dict[str, Any]) -> Events:
        given = arguments.get(INPUT)
        if given is shown:
            given = node_input
        elif isinstance(node_input, types.Content):
            given = to_content(given)
        return original(node, ctx=ctx, node_input=given)

    return from_top.astream(step, start)


def _run_agent(original: Callable[..., Events], agent: Any, parent_context: Any) -> Events:
    around = from_top.enclosing()
    is_begun = isinstance(around, Node) and around.context and around.name == agent.name
    step = None if is_begun else _describe(agent, lambda: Node(agent, parent_context))
    if step is None:
        return original(agent, parent_context)
    return from_top.astream(step, lambda _: original(agent, parent_context))


def _describe(node: Any, build: Callable[[], Node]) -> Node | None:
    return None if current_step() is None or isinstance(node, ARRANGERS) else calls.describe(build)


async def _run_tool(original: Callable[..., Any], tool: Any, *args: Any, **kwargs: Any) -> Any:
    context = kwargs.get("tool_context")
    if args or kwargs.keys() != {"args", "tool_context"} or not isinstance(context, Context):
        return await original(tool, *args, **kwargs)
    if not tools.is_recorded(tool):
        return await original(tool, **kwargs)

    def state() -> Any:
        node = from_top.nearest(Node)
        return node.state_at_turn(context.get_invocation_context()) if node else context.session.state

    return await tools.call_tool(original, tool, kwargs["args"], context, state)


HOOKS = [
    Hook(Runner, "run_async", _run, "user_id session_id new_message state_delta run_config"),
    Hook(BaseNode, "run", _run_node, "ctx node_input"),
    Hook(BaseAgent, "run_async", _run_agent, "parent_context"),
    Hook(BaseTool, "run_async", _run_tool, "args tool_context", subclasses=True),
    Needs(BaseAgent, "_run_async_impl _run_impl"),
    Needs(FunctionTool, "func _context_param_name _get_mandatory_args"),
    Needs(Context, "get_invocation_context output route _output_value"),
    *sessions.HOOKS,
    *services.HOOKS,
]
