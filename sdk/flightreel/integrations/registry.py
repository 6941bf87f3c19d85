"""Installs each integration when its library is imported, and remembers those that failed."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from flightreel.core import code_origin, faults
from flightreel.core.errors import Refused
from flightreel.debugging.state import this_process
from flightreel.integrations import hooks, releases
from flightreel.integrations.builtin import BUILTIN, NEWEST_TESTED
from flightreel.integrations.integration import Integration

if TYPE_CHECKING:
    from flightreel.recording import LiveStep

ENTRY_POINTS = "flightreel.integrations"

_failures: dict[str, str] = {}
"""A sentence for each library that could act in a replay without our seeing it."""


@cache
def known() -> tuple[Integration, ...]:
    from importlib.metadata import entry_points

    found = list(BUILTIN)
    for point in entry_points(group=ENTRY_POINTS):
        try:
            integration = point.load()
            if not isinstance(integration, Integration):
                raise TypeError(f"it is a {type(integration).__name__}, not an Integration")
            found.append(integration)
            _note_packages(integration)
        except Exception as error:
            sentence = f"flightreel cannot load the integration {point.value}: {error}."
            _failed(point.value, sentence, guards_effects=True)
    return tuple(found)


def loaded() -> Iterator[Integration]:
    """Those whose library this process has imported."""
    return filter(_is_loaded, known())


def resolve(name: str) -> Any:
    module, _, attribute = name.partition(":")
    found = importlib.import_module(module, __package__)
    return getattr(found, attribute) if attribute else found


@cache
def install() -> None:
    for integration in known():
        if integration.when == "always":
            _on_import(integration, integration.hooks)


@cache
def install_for_replay() -> None:
    install()
    for integration in known():
        if integration.when == "replay":
            _on_import(integration, integration.hooks)


@cache
def accept_graph_tools() -> None:
    """Lets agent frameworks take what `as_tool` returns, whether or not anything is recorded."""
    for integration in known():
        _on_import(integration, integration.graph_tools)


def require_hooks() -> None:
    """A replay must not run beside a library that it cannot see into."""
    if _failures:
        causes = " ".join(_failures.values())
        raise Refused(f"{causes} A replay could repeat its side effects, so it is refused.")


def end_by_signal(error: BaseException, step: "LiveStep") -> bool:
    """Ends the step if `error` is a framework's control flow on its way to an enclosing graph."""
    return any(resolve(each.end_by_signal)(error, step) for each in loaded() if each.end_by_signal)


def _is_loaded(integration: Integration) -> bool:
    return (integration.confirmed_by or integration.library) in sys.modules


def _note_packages(integration: Integration) -> None:
    code_origin.add_framework(integration.packages, integration.confirmed_by or integration.library)


def _on_import(integration: Integration, name: str | None) -> None:
    from importlib.util import resolve_name

    import wrapt

    if name is None:
        return
    home = resolve_name(name.partition(":")[0], __package__)

    def load() -> None:
        if _is_loaded(integration):
            importlib.import_module(home)

    def hook() -> None:
        if integration.replayer:
            _require_release(integration)
        declared = resolve(name)
        hooks.install(declared() if callable(declared) else declared)

    # Either may be what imports the other, which is then incomplete. And one module may hook two libraries.
    awaited = {home, integration.library}

    def imported(module: str) -> None:
        if module == integration.library:
            load()
        if module in awaited:
            awaited.remove(module)
            if not awaited:
                hook()

    for module in (home, integration.library):
        wrapt.register_post_import_hook(partial(_attempt, integration, partial(imported, module)), module)


def _attempt(integration: Integration, action: Callable[[], None], _module: ModuleType) -> None:
    try:
        action()
    except Exception as error:
        name = distribution(integration)
        tested = f", and is tested up to {NEWEST_TESTED[name]}" if name in NEWEST_TESTED else ""
        works = f" It works with {integration.versions}{tested}." if integration.versions else ""
        installed = f"{name} {releases.installed(name)}".strip()
        sentence = f"flightreel cannot hook {installed}.{works} The cause: {_cause(error)}."
        _failed(name, sentence, guards_effects=integration.guards_effects)


def _cause(error: Exception) -> str:
    """Python's own words would blame a circular import, since the library is still being imported."""
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return f"{error.obj.__name__}.{error.name} is missing"
    if missing := re.match(r"cannot import name '(\w+)' from .*?'([\w.]+)'", str(error)):
        return f"{missing[2]}.{missing[1]} is missing"
    return str(error).rstrip(".")


def _require_release(integration: Integration) -> None:
    """An older framework may have every name that we need, and mean something else by them."""
    oldest = re.search(r">=\s*([\d.]+)", integration.versions)
    if oldest and not releases.is_at_least(distribution(integration), oldest[1]):
        raise hooks.MissingHook("this release is too old")


def distribution(integration: Integration) -> str:
    return re.split(r"[<>=!~ ]", integration.versions)[0] or integration.library


def _failed(library: str, sentence: str, *, guards_effects: bool) -> None:
    if guards_effects:
        _failures.setdefault(library, sentence)
    if not (guards_effects and this_process.guarded()):
        if not (guards_effects and this_process.for_replay):  # the refusal will say it
            faults.warn_once("%s It runs untouched, and is not recorded.", sentence, key=library)
        return
    try:
        require_hooks()
    except Refused as refusal:
        if session := this_process.replay:
            session.stop(refusal)
        raise


# Now, since `@flightreel.tool` can meet a framework's tool before `init()` is called.
for _builtin in BUILTIN:
    _note_packages(_builtin)
