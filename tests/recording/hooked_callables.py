"""A script that compares every hooked callable with itself before it was hooked."""

import contextlib
import copy
import importlib
import inspect
import json
import pickle
import sys
import types

from flightreel.integrations import hooks, registry
from flightreel.integrations.builtin import BUILTIN


class Holder:
    """Stands for any instance, since a method binds, copies and pickles by its name alone."""

    def __reduce__(self):
        return Holder, ()

    def __getattr__(self, name):
        if name in Holder.methods:
            return Holder.methods[name].__get__(self, Holder)
        raise AttributeError(name)


def attempt(action):
    try:
        return action()
    except Exception as error:
        return f"raises {type(error).__name__}"


def survives(found):
    def same(other):
        return getattr(other, "__func__", other) is getattr(found, "__func__", found)

    return {
        "copy": attempt(lambda: same(copy.copy(found))),
        "deepcopy": attempt(lambda: same(copy.deepcopy(found))),
        "pickle": attempt(lambda: same(pickle.loads(pickle.dumps(found)))),
    }


def behaviour(owner, name):
    found, static = getattr(owner, name), inspect.getattr_static(owner, name)
    facts = {
        **{key: getattr(found, key, None) for key in ("__name__", "__doc__")},
        "signature": attempt(lambda: str(inspect.signature(found))),
        "coroutine": inspect.iscoroutinefunction(found),
        "generator": inspect.isgeneratorfunction(found),
        "async generator": inspect.isasyncgenfunction(found),
        "class": inspect.isclass(found),
        "abstract": getattr(found, "__isabstractmethod__", False),
        "equals itself": getattr(owner, name) == found and hash(getattr(owner, name)) == hash(found),
        **survives(found),
    }
    if isinstance(owner, type):
        if name in vars(owner) and getattr(found, "__qualname__", None) == f"{owner.__qualname__}.{name}":
            facts["home"] = getattr(found, "__module__", owner.__module__), found.__qualname__
        Holder.methods = {name: static}
        bound = attempt(lambda: getattr(Holder(), name))
        if isinstance(static, types.FunctionType | classmethod | staticmethod):
            facts |= {f"bound {key}": fact for key, fact in survives(bound).items()}
            facts["bound signature"] = attempt(lambda: str(inspect.signature(bound)))
    elif inspect.ismodule(owner) and hooks.is_public(f"{owner.__name__}.{name}"):
        # Such as `sqlite3.dbapi2.connect`: a module of the same package that has it under the same name.
        package = owner.__name__.partition(".")[0]
        for other, module in list(sys.modules.items()):
            if (
                other.partition(".")[0] == package
                and hooks.is_public(other)
                and name in getattr(module, "__dict__", ())
            ):
                facts[f"is {other}.{name}"] = vars(module)[name] is found
    return facts


def owners(hook):
    found = [hook.owner]
    for cls in found if getattr(hook, "subclasses", False) else ():
        found += type.__subclasses__(cls)
    return [owner for owner in found if getattr(owner, hook.name, None)]


declared, covered = [], set()
for integration in BUILTIN:
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(integration.library)
        for name in filter(None, (integration.hooks, integration.graph_tools)):
            listed = registry.resolve(name)
            declared += listed() if callable(listed) else listed
        covered.add(integration.library)

places = {
    (owner, hook.name) for hook in declared if not isinstance(hook, hooks.Needs) for owner in owners(hook)
}
before = {place: behaviour(*place) for place in places}
originals = {place: inspect.getattr_static(*place) for place in places}
registry.install_for_replay()
registry.accept_graph_tools()
after = {place: behaviour(*place) for place in places}
changes = [
    f"{getattr(owner, '__name__', type(owner))}.{name}: {key} was {fact!r}, and is {now!r}"
    for (owner, name), facts in before.items()
    for key, fact in facts.items()
    if (now := after[owner, name].get(key)) != fact and not (fact is False and key.startswith("is "))
    if not str(fact).startswith("raises")
]
hooked = sum(inspect.getattr_static(*place) is not original for place, original in originals.items())
print(json.dumps({"changes": sorted(changes), "hooked": hooked, "libraries": sorted(covered)}))
