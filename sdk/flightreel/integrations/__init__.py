"""Hooks into frameworks and client libraries, each installed when its library is imported."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType

from flightreel.core import faults

INTEGRATIONS = {
    "threading": "threads",
    "opentelemetry.sdk.trace": "opentelemetry",
    "langgraph.pregel": "langgraph",
    "langchain_core.language_models.chat_models": "langchain.models",
    "langchain_core.tools.base": "langchain.tools",
    "langchain_core.retrievers": "langchain.retrievers",
    "httpx": "http.httpx",
    "httpx2": "http.httpx2",
    "requests": "http.requests",
    "urllib.request": "http.urllib",
    "aiohttp": "http.aiohttp",
    "mcp.client.session": "mcp",
    "agents": "openai_agents",
    "pydantic_ai": "pydantic_ai",
}
"""A library's module, and the module here whose `install()` hooks into it."""


@cache
def install() -> None:
    import wrapt

    for library, name in INTEGRATIONS.items():
        integration = f"{__name__}.{name}"
        # Two hooks, because the integration may be what imports the library, and is then incomplete.
        wrapt.register_post_import_hook(partial(_attempt, library, _install), integration)
        wrapt.register_post_import_hook(partial(_attempt, library, partial(_load, integration)), library)


@cache
def accept_graph_tools() -> None:
    """Lets agent frameworks take what `as_tool` returns, whether or not anything is recorded."""
    import wrapt

    def teach(name: str, _library: ModuleType) -> None:
        importlib.import_module(f"{__name__}.{name}").accept_graph_tools()

    for library in ("agents", "pydantic_ai"):
        wrapt.register_post_import_hook(
            partial(_attempt, library, partial(teach, INTEGRATIONS[library])), library
        )


def _load(integration: str, _library: ModuleType) -> None:
    try:
        importlib.import_module(integration)
    except ModuleNotFoundError as missing:
        if not f"{integration}.".startswith(f"{missing.name}."):
            raise


def _install(integration: ModuleType) -> None:
    integration.install()


def _attempt(library: str, action: Callable[[ModuleType], None], module: ModuleType) -> None:
    try:
        action(module)
    except Exception as error:
        faults.warn_once(
            "flightreel cannot record this version of %s, which runs untouched: %r", library, error
        )
