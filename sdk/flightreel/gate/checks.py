"""Checks written in Python. They run beside the application, outside every replay and its fence."""

import asyncio
import contextvars
import copy
import importlib
import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from operator import attrgetter
from pathlib import Path
from typing import Any

from flightreel import fence, values
from flightreel.comparison.conduct import NAMES
from flightreel.comparison.findings import Marks
from flightreel.core.errors import AppError
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json
from flightreel.recording.context import unrecorded
from flightreel.values.names import locate

_PARAMETERS = (*NAMES, "original")


class CheckedRun(dict[str, Any]):
    """What a check is given. Its keys read as attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"A checked run has no {name!r}. It has: {', '.join(_PARAMETERS)}.")


class PythonChecks:
    def __init__(self, specs: Sequence[str]) -> None:
        short = [spec.rpartition(":")[2] for spec in specs]
        with unrecorded(), fence.passing():
            self._functions = {
                name if short.count(name) == 1 else spec: _load(spec)
                for name, spec in zip(short, specs, strict=True)
            }
        self._loop = asyncio.Runner()  # one for all runs, since a judge's client is bound to it

    def __call__(self, document: Json, original: Json) -> Marks:
        marks = Marks()
        for name, function in self._functions.items():
            run = CheckedRun(copy.deepcopy(document), original=CheckedRun(copy.deepcopy(original)))
            try:
                with unrecorded(), fence.passing():
                    _note(marks, name, self._ask(function, run))
            except AssertionError:
                marks.truths[name] = False
            except Exception as error:
                marks.trouble = values.mask_text(
                    f"The check {name} failed ({type(error).__name__}: {error})."
                )
        return marks

    def _ask(self, function: Callable[..., Any], run: CheckedRun) -> Any:
        named = _named(function)
        answer = function(**{name: run[name] for name in named}) if named else function(run)
        if inspect.iscoroutine(answer):
            return self._loop.run(answer, context=contextvars.copy_context())
        return answer


def _named(function: Callable[..., Any]) -> list[str]:
    """Its parameters, if it asks for the parts of a run by name."""
    parameters = signature_of(function).parameters.values()
    required = [each for each in parameters if each.default is each.empty and each.kind < each.VAR_KEYWORD]
    if all(each.name in _PARAMETERS for each in required):
        return [each.name for each in parameters if each.name in _PARAMETERS]
    return []


def _note(marks: Marks, name: str, answer: Any) -> None:
    if hasattr(answer, "dtype"):  # a NumPy scalar
        answer = answer.item()
    if isinstance(answer, bool):
        marks.truths[name] = answer
    elif isinstance(answer, Real | Decimal) and math.isfinite(answer):
        marks.scores[name] = float(answer)
    elif isinstance(answer, Mapping) and answer:
        for part, each in answer.items():
            _note(marks, f"{name}.{part}", each)
    else:
        raise TypeError(f"it returned {answer!r:.60}, which is neither a truth nor a finite number")


def _load(spec: str) -> Callable[..., Any]:
    module, _, attribute = spec.rpartition(":")
    try:
        if module.endswith(".py"):
            folder, module = locate(Path(module).resolve(strict=True))
            sys.path.append(str(folder))
        function: Callable[..., Any] = attrgetter(attribute)(importlib.import_module(module))
        if not _named(function):
            signature_of(function).bind(None)
    except Exception as error:
        raise AppError(
            f"Cannot use the check {spec} ({type(error).__name__}: {error}). "
            f"Name a function that takes one run, or some of {', '.join(_PARAMETERS)}."
        ) from error
    return function
