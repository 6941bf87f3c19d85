"""What a module does besides defining graphs: its own work, and a call to `init()` that an import misses."""

import ast
import builtins
import inspect
import symtable
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

import flightreel
from flightreel import bootstrap
from flightreel.core import project
from flightreel.core.errors import HeldOutsideSteps, WorkBegins, stop_in
from flightreel.integrations import replayers

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)

_stops: list[str] = []


def stops() -> str:
    """To follow a message about a missing graph: where imports have been cut short."""
    return "".join(f" Its import ended at {place}, where it begins its own work." for place in _stops)


@contextmanager
def skipping_work() -> Iterator[None]:
    """A module that is imported meanwhile ends where it would run a graph, prompt for input, or act."""
    execute, prompt = SourceFileLoader.exec_module, builtins.input

    def execute_until_work(loader: SourceFileLoader, module: ModuleType) -> None:
        try:
            execute(loader, module)
        except BaseException as error:
            stop = stop_in(error)
            if not (isinstance(stop, WorkBegins) or (isinstance(stop, HeldOutsideSteps) and _has_graphs())):
                raise
            line = next(
                line for frame, line in walk_tb(error.__traceback__) if frame.f_globals is vars(module)
            )
            _define_rest(module, line)
            if isinstance(stop, HeldOutsideSteps) and not _is_complete(module):
                raise
            _stops.append(f"{Path(loader.path).name}:{line}")

    def prompt_before_graphs(*text: Any) -> str:
        if _has_graphs():
            raise WorkBegins("It prompted for input.")
        return prompt(*text)

    SourceFileLoader.exec_module = execute_until_work  # type: ignore[method-assign, assignment]
    builtins.input = prompt_before_graphs
    try:
        yield
    finally:
        SourceFileLoader.exec_module = execute  # type: ignore[method-assign]
        if builtins.input is prompt_before_graphs:
            builtins.input = prompt


def _has_graphs() -> bool:
    return bool(replayers.graphs())


def _is_complete(module: ModuleType) -> bool:
    """Whether a module that was cut short holds a graph, and every variable that its functions use."""
    top = symtable.symtable(ast.unparse(tree_of(module)), inspect.getfile(module), "exec")
    lacking = {each.get_name() for each in top.get_symbols() if each.is_assigned()} - vars(module).keys()
    scopes = top.get_children()
    for scope in scopes:
        scopes += scope.get_children()
        if any(each.is_global() and each.get_name() in lacking for each in scope.get_symbols()):
            return False
    return any(map(replayers.adapt, list(vars(module).values())))


def _define_rest(module: ModuleType, line: int) -> None:
    """The functions and constants below that line, which a node may use. Anything else could act."""
    tree = tree_of(module)
    futures = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    for statement in tree.body:
        constant = isinstance(statement, ast.Assign | ast.AnnAssign) and not any(
            isinstance(node, ast.Call) for node in ast.walk(statement)
        )
        if statement.lineno > line and (constant or isinstance(statement, _DEFINITIONS)):
            code = compile(ast.Module([*futures, statement], []), inspect.getfile(module), "exec")
            with suppress(Exception):  # it needs a result of the work
                exec(code, vars(module))


def catch_up_on_init(module: ModuleType) -> None:
    """Apply the module's one `init()` if that stands in its main guard, or in a function.

    With several, only running it would tell which one counts.
    """
    if not isinstance(module.__spec__ and module.__spec__.loader, SourceFileLoader):
        return
    if module.__file__ in bootstrap.init_callers:
        return
    names = {"flightreel": flightreel, **vars(module)}
    ours = {f"{name}.init" for name, value in names.items() if value is flightreel}
    ours.update(name for name, value in names.items() if value is bootstrap.init)
    every_call = (node for node in ast.walk(tree_of(module)) if isinstance(node, ast.Call))
    found = [call for call in every_call if ast.unparse(call.func) in ours]
    if len(found) != 1:
        return
    given = {}
    for keyword in found[0].keywords:
        if keyword.arg in (*bootstrap.REPLAY_OPTIONS, "service"):
            try:
                given[keyword.arg] = eval(compile(ast.Expression(keyword.value), "<init>", "eval"), names)
            except Exception:  # it uses the function's own variables
                if keyword.arg != "service":
                    return
        elif keyword.arg is None:
            return
    project.anchor(module.__file__)
    bootstrap.init(**given)


def tree_of(module: ModuleType) -> ast.Module:
    return ast.parse(Path(inspect.getfile(module)).read_bytes())
