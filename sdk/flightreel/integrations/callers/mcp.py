"""An MCP server's requests, which carry trace context in their `_meta`."""

from importlib.metadata import version
from typing import Any

from flightreel.integrations.hooks import Hook
from flightreel.recording.trace_context import called_by


async def _on_request(serve: Any, runner: Any, /, dctx: Any, method: str, params: Any) -> Any:
    with called_by((params or {}).get("_meta")):
        return await serve(runner, dctx, method, params)


async def _handle_request(serve: Any, server: Any, message: Any, /, *args: Any, **kwargs: Any) -> Any:
    """In mcp 1."""
    with called_by(getattr(getattr(message, "request_meta", None), "model_extra", None)):
        return await serve(server, message, *args, **kwargs)


def hooks() -> list[Hook]:
    if version("mcp").startswith("1."):
        from mcp.server.lowlevel.server import Server

        return [Hook(Server, "_handle_request", _handle_request, "message")]
    from mcp.server.runner import ServerRunner

    return [Hook(ServerRunner, "_on_request", _on_request, "dctx method params")]
