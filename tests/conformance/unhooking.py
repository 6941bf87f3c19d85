"""Run by test_missing_hooks.py, in a process that has no hooks yet. It prints what it saw, as JSON.

Hooks cannot be taken off again, so each trial is a fork.
"""

import importlib
import importlib.util
import json
import logging
import os
import pickle
import sys
import traceback
from contextlib import ExitStack, contextmanager
from importlib.machinery import SourceFileLoader

import flightreel
from flightreel.core.signatures import annotations_of
from flightreel.integrations import hooks, registry
from tests.conformance import shops

# The application that leans on each integration's hooks. Any other library is merely loaded.
BUILDERS = {
    "langgraph": shops.langgraph,
    "langchain": shops.langgraph,
    "openai_agents": shops.openai_agents,
    "pydantic_ai": shops.pydantic_ai,
}


def forked(action, *arguments):
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            result = action(*arguments)
        except BaseException:
            result = {"crash": traceback.format_exc()}
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        result = pickle.load(pipe)
    os.wait()
    return result


def nested(shop):
    @flightreel.node
    def ask(prompt):
        return shop.ask(prompt)

    @flightreel.graph
    def desk(prompt):
        return ask(prompt)

    return desk


def record_intact(build):
    from tests.support.replays import record

    shop = build()
    return record(lambda: shop.ask("refund A1")).steps, record(lambda: nested(shop)("refund A1")).steps


def observe(build, recordings):
    """Runs the application while recording, and replays it as a root and inside another graph."""
    logging.disable(logging.WARNING)
    from tests.support.replays import Recorded, record, replay

    shop, (as_root, inside) = build(), (Recorded(steps).recording() for steps in recordings)
    shops.world.__init__()
    said = record(lambda: nested(shop)("refund A1")).result
    outcomes = [
        replay(graph, run, run.root.id).outcome
        for graph, run in ((shop.graph, as_root), (nested(shop), inside))
    ]
    return {
        "said": said,
        "refunds": shops.world.refunds,
        "endings": [each.status for each in outcomes],
        "error": outcomes[0].error,
    }


@contextmanager
def hidden(owner, name):
    """As if the library called it something else: we cannot find it, and the library works."""
    with ExitStack() as undo:
        for holder in filter(can_hide, getattr(owner, "__mro__", [owner])):
            members = vars(holder)
            if name in members:
                undo.callback(setattr, holder, name, members[name])
                delattr(holder, name)
            if "__annotate_func__" in members:  # from Python 3.14 they are made when first read
                annotations_of(holder)
            if name in (fields := members.get("__annotations__", members.get("__annotations_cache__", {}))):
                undo.callback(fields.__setitem__, name, fields.pop(name))
            constructor = members.get("__init__")
            constructor = getattr(constructor, "__wrapped__", constructor)
            if (code := getattr(constructor, "__code__", None)) and name in code.co_names:
                undo.callback(setattr, constructor, "__code__", code)
                names = tuple("other" if each == name else each for each in code.co_names)
                constructor.__code__ = code.replace(co_names=names)
        yield not hasattr(owner, name)  # it may inherit one, as of `__init__`


def without(integration, owner, name, build, recordings):
    attempt, gone = registry._attempt, []

    def blindly(which, action, module):
        with hidden(owner, name) if which is integration else ExitStack() as is_gone:
            # A public method that only some releases have is hooked where it exists.
            is_public = name[0] != "_" or name.endswith("__")
            optional = is_gone is True and is_public and not is_needed(integration, owner, name)
            gone.append(is_gone is True and not optional)
            attempt(which, action, module)

    registry._attempt = blindly
    registry.install_for_replay()
    return observe(build, recordings) if any(gone) else None


def declared(integration):
    importlib.import_module(integration.library)
    found = registry.resolve(integration.hooks)
    for each in found() if callable(found) else found:
        if isinstance(each, hooks.Needs):
            yield from ((each.owner, name) for name in each.names.split())
        elif not (getattr(each, "subclasses", False) and not each.takes):
            yield each.owner, each.name


def is_needed(integration, owner, name):
    try:
        return (owner, name) in list(declared(integration))
    except AttributeError:
        return True


def can_hide(owner):
    """A class that is written in C cannot be changed."""
    return not (isinstance(owner, type) and owner.__flags__ & (1 << 8))


def is_installed(library):
    """`google` is a namespace that several distributions share."""
    package = ".".join(library.split(".")[: 2 if library.startswith("google.") else 1])
    return importlib.util.find_spec(package)


def each_in_turn():
    integrations = [
        each for each in registry.known() if each.hooks and each.guards_effects and is_installed(each.library)
    ]
    trials = [(each, *place) for each in integrations for place in dict.fromkeys(declared(each))]
    for module in ("flightreel.comparison", "flightreel.engine.execute"):
        importlib.import_module(module)
    for build in shops.BUILDERS:
        build().ask("refund A1")  # so that no fork pays for the libraries' lazy imports
    recordings = {build: forked(record_intact, build) for build in shops.BUILDERS}
    seen = {}
    for integration, owner, name in trials:
        build = BUILDERS.get(integration.name, shops.plain)
        # A module's own copy of `open` is found by a search, and is no name that we rely on.
        if can_hide(owner) and not (name != "open" and getattr(owner, name, None) is open):
            seen[f"{owner.__name__}.{name}"] = forked(
                without, integration, owner, name, build, recordings[build]
            )
    return {name: result for name, result in seen.items() if result}


def renamed(package, name, builder):
    """The library's own source is changed throughout, as a new release would have it."""
    build, get_code = getattr(shops, builder), SourceFileLoader.get_code
    recordings = forked(record_intact, build)

    def get_changed_code(loader, module):
        source = loader.get_source(module) if module.partition(".")[0] in package.split() else ""
        if name not in source:
            return get_code(loader, module)
        return loader.source_to_code(source.replace(name, f"{name}_v2"), loader.path)

    SourceFileLoader.get_code = get_changed_code
    return observe(build, recordings)


if __name__ == "__main__":
    print(json.dumps(renamed(*sys.argv[1:]) if sys.argv[1:] else each_in_turn()))
