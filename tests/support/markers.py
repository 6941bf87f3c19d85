"""Marks each test by what its code, its fixtures and their helpers can reach."""

import inspect
import subprocess
from functools import cache
from types import CodeType, FunctionType

from tests.support.environments import python_with

_BY_FIXTURE = ("browser", "postgres")
_BY_USE = {"process": subprocess, "install": python_with}


def markers_of(item):
    fixtures = [each[-1].func for each in item._fixtureinfo.name2fixturedefs.values()]
    found = {name for name in _BY_FIXTURE if name in item.fixturenames}
    found.update(*map(_markers_from, [inspect.unwrap(item.function), *fixtures]))
    if hasattr(item, "callspec") and item.callspec.params.get("database_url") == "postgres":
        found.add("postgres")
    if "install" in found or item.get_closest_marker("install"):
        found.add("slow")
    return sorted(found)


@cache
def _markers_from(start):
    reached, waiting = set(), [start]
    while waiting:
        if id(each := waiting.pop()) not in reached:
            reached.add(id(each))
            waiting += _used_by(each)
    return {marker for marker, target in _BY_USE.items() if id(target) in reached}


def _used_by(thing):
    """Only the suite's own functions and classes are looked into."""
    if not issubclass(type(thing), (type, FunctionType)) or not (thing.__module__ or "").startswith("tests."):
        return []
    if inspect.isclass(thing):
        return [*thing.__bases__, *vars(thing).values()]
    function = inspect.unwrap(thing)
    return [function.__globals__[name] for name in _names(function.__code__) & function.__globals__.keys()]


def _names(code):
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
