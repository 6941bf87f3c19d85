"""An exported test imports the application into scratch. Another test that imports it expects its files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from flightreel.fence.disk import disk
from flightreel.testing.fresh_import import modules_in


class _SetAside:
    """A finder that keeps those modules between exported tests, to learn when something else imports one."""

    def __init__(self) -> None:
        self.modules: dict[str, ModuleType] = {}

    def put_back(self) -> set[str]:
        modules, self.modules = self.modules, {}
        sys.modules.update(modules)
        return set(modules)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.modules else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        """`exec_module` puts the module itself in the place of the empty one."""

    def exec_module(self, _: ModuleType) -> None:
        self.put_back()
        disk().make_real()


_set_aside = _SetAside()


@contextmanager
def for_exported_test(home: Path) -> Iterator[None]:
    ours = _set_aside.put_back()
    others = modules_in(home).keys() - ours
    try:
        yield
    finally:
        scratch = disk().scratch
        if any(os.path.isfile(scratch.stand_in(path)) for path in scratch.paths()):
            _set_aside.modules = {name: sys.modules.pop(name) for name in modules_in(home).keys() - others}
            if _set_aside not in sys.meta_path:
                sys.meta_path.insert(0, _set_aside)
