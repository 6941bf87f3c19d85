"""Names classes, and finds them again among those that the process has already loaded."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flightreel.core import code_origin

_SCRIPT = ("__main__", "__mp_main__")

_STORED_AS = {
    "flightreel.integrations.graph_tool:BadArguments": "flightreel.graph_tool:BadArguments",
    "flightreel.integrations.graph_tool:GraphPaused": "flightreel.graph_tool:GraphPaused",
}
"""Classes of ours that have moved since recordings first named them."""

registered: dict[str, type] = {}
"""The classes given to `types=`, by name."""


_saved_notebook: list[str] = []


@contextmanager
def standing_for_notebook(module: str) -> Iterator[None]:
    """Meanwhile this module's classes have the names that they had in code with no file."""
    _saved_notebook.append(module)
    try:
        yield
    finally:
        _saved_notebook.pop()


def module_name(obj: object) -> str:
    """The module of a class or function. A script goes by the name that would import it."""
    return importable_name(getattr(obj, "__module__", None) or "builtins")


def importable_name(module: str) -> str:
    if module not in _SCRIPT:
        return _unmangled(module) if "__" in module else module
    script = sys.modules.get(module)
    if spec := getattr(script, "__spec__", None):
        return str(spec.name)
    # Python takes `__file__` away when the script ends, and our threads may outlive that.
    file = getattr(script, "__file__", None) or getattr(getattr(script, "__loader__", None), "path", None)
    return os.path.splitext(os.path.basename(file))[0] if file else module


@functools.cache
def _unmangled(module: str) -> str:
    """LangGraph's server loads `./shop/graph.py` as `__shop__graph`."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or "." in module or not module.endswith(f"__{Path(file).stem}"):
        return module
    return locate(Path(file))[1]


def locate(file: Path) -> tuple[Path, str]:
    """The folder from which the application itself would import a file, and under what name."""
    top = file = file.resolve().with_suffix("")
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    return top.parent, ".".join(file.relative_to(top.parent).parts).removesuffix(".__init__")


def type_name(cls: type) -> str:
    module = module_name(cls)
    name = f"{_SCRIPT[0] if module in _saved_notebook else module}:{cls.__qualname__}"
    return _STORED_AS.get(name, name)


def find_class(name: str) -> type | None:
    if name in registered:
        return registered[name]
    module, _, qualname = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        # Not getattr: a module's `__getattr__` may import.
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type):
        return found
    # Classes made inside a function; the newest is the one in use.
    made = [cls for cls in _loaded_classes() if cls.__qualname__ == qualname and type_name(cls) == name]
    if made:
        return made[-1]
    if "[" in qualname:  # pydantic makes a class for `Box[int]` only once that is written
        return find_class(name.partition("[")[0])
    moved = [cls for cls in registered.values() if cls.__qualname__ == qualname]
    if module in _SCRIPT and not moved:  # a notebook's class, whose code has since been saved as a module
        moved = [cls for cls in _loaded_classes() if cls.__qualname__ == qualname and _is_the_projects(cls)]
    return moved[0] if len(moved) == 1 else None


def _is_the_projects(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return isinstance(file, str) and code_origin.is_project_file(file)


def _loaded_classes() -> Iterator[type]:
    classes: list[type] = [object]
    seen: set[int] = set()
    for cls in classes:
        subclasses: list[type] = type.__subclasses__(cls)
        for subclass in subclasses:
            if id(subclass) not in seen:
                seen.add(id(subclass))
                classes.append(subclass)
                yield subclass
