"""Versions of a small application, each imported from a file of its own as another process would."""

import itertools
import sys
import textwrap
from types import ModuleType

_numbers = itertools.count()


def load(folder, source, old="", new="", **given):
    assert old in source
    path = folder / f"version_{next(_numbers)}.py"
    path.write_text("import flightreel\n" + textwrap.dedent(source.replace(old, new)))
    module = sys.modules["versioned_app"] = ModuleType("versioned_app")
    vars(module).update(given, __file__=str(path))
    exec(compile(path.read_text(), str(path), "exec"), vars(module))
    return module
