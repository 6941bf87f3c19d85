"""Carries the current step into threads and thread pools, which start with an empty context.

Only our own variable travels: the application's context variables behave as they always do.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, wraps
from typing import Any

from flightreel.recording.context import current_step, run_under


def install() -> None:
    start = threading.Thread.start
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_under_step(self: threading.Thread) -> None:
        if step := current_step():
            own, run = vars(self).get("run"), self.run

            def run_once() -> None:
                if own is None:
                    del self.run
                else:
                    vars(self)["run"] = own
                run_under(step, run)

            vars(self)["run"] = run_once
        start(self)

    @wraps(submit)
    def submit_under_step(
        self: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        step = current_step()
        # Subinterpreters pickle what they are given, and share nothing with us.
        if step is None or type(self).__name__ == "InterpreterPoolExecutor":
            return submit(self, function, *args, **kwargs)
        # A worker that this call starts will serve other runs too, so it must not inherit the step.
        return run_under(None, submit, self, partial(run_under, step, function), *args, **kwargs)

    threading.Thread.start = start_under_step  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit_under_step  # type: ignore[method-assign,assignment]
