"""Holds each verdict against what two fresh live runs show. Those are watched without flightreel's help."""

import ast
import asyncio
import dis
import inspect
import json
import os
import random
import re
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from unittest import mock

from flightreel.core import settings
from tests.mutation.mutants import is_init, is_main_guard, mutants
from tests.support.model_server import ModelServer, tool_call
from tests.support.replays import record, replay

_EXAMPLES = Path(__file__).parents[2] / "examples/refunds"
APPS = {
    "plain": (_EXAMPLES / "with_plain_python.py", "plain_refunds"),
    "langgraph": (_EXAMPLES / "with_langgraph.py", "agent"),
    "openai_agents": (_EXAMPLES / "with_openai_agents.py", "agent"),
    "pydantic_ai": (_EXAMPLES / "with_pydantic_ai.py", "pydantic_refunds"),
    "orders": (Path(__file__).with_name("orders.py"), "orders"),
}
_GENERATED = re.compile(r"(?:call_|fc_|msg_|resp_|chatcmpl-|lc_run--)[\w-]+|0x[\da-f]+")
_MOST_RESULTS = 2


def _script(request):
    """The same question always gets the same answer, which depends on all that the tools said."""
    said = request.get("messages") or request.get("input")
    if not (said and "model" in request and all(isinstance(each, dict) for each in said)):
        return 400
    if not request.get("tools"):
        return f"Dear customer. {said[-1].get('content')}"
    results = [
        each.get("output") or each.get("content") for each in said if {"tool_call_id", "output"} & set(each)
    ]
    if len(said) > 12:
        return 400
    if len(results) >= _MOST_RESULTS:
        return f"Done: {results}"
    if not results:
        return tool_call("lookup", order="A1")
    return tool_call("refund", amount=int(results[0]) if str(results[0]).isdigit() else 0)


@dataclass
class Live:
    """What could be seen of a run from outside, and by tracing the application's file."""

    recording: object = None
    ending: str = ""
    requests: list = field(default_factory=list)
    errors: set = field(default_factory=set)
    returns: list = field(default_factory=list)

    @property
    def fails(self):
        return bool(self.errors) or self.ending.startswith("raised")

    @property
    def outside(self):
        return self.ending, self.requests, self.errors


class Version:
    def __init__(self, source, path, graph):
        tree = ast.parse(source)
        (guard,) = filter(is_main_guard, tree.body)
        self._main = compile(ast.Expression(guard.body[0].value.args[0]), "<main>", "eval")
        # `init()` would send to a collector. `stand_ins` has set what else it does.
        tree.body = [each for each in tree.body if not is_main_guard(each) and not is_init(each)]
        path.write_text(ast.unparse(tree))
        self.module = ModuleType("mutated_app")
        self.module.__file__ = str(path)
        self.enter()
        exec(compile(path.read_text(), str(path), "exec"), vars(self.module))
        self.graph = getattr(self.module, graph)

    def enter(self):
        sys.modules[self.module.__name__] = self.module

    def live(self, model):
        seen, asked = Live(returns=[getattr(self.graph, "name", None)]), len(model.requests)

        def trace(frame, event, value):
            if frame.f_code.co_filename != self.module.__file__:
                return None
            name, code = frame.f_code.co_name, frame.f_code
            if event == "return" and not code.co_flags & inspect.CO_GENERATOR:
                if not dis.opname[code.co_code[frame.f_lasti]].startswith("RETURN"):
                    seen.errors.add(name)
                texts = [each for each in frame.f_locals.values() if isinstance(each, str)]
                seen.returns.append(_steady([name, value, texts]))
            return trace

        self.enter()
        earlier = sys.gettrace()
        threading.settrace(trace)
        sys.settrace(trace)
        try:
            with asyncio.Runner() as fresh:  # whose threads are new, and so are traced
                fresh.get_loop()
                run = record(lambda: eval(self._main, vars(self.module)), Exception)
        finally:
            sys.settrace(earlier)
            threading.settrace(earlier)
        seen.recording = run.recording() if run.steps else None
        # An error of the script's own, after the graph has returned, is no part of the run.
        raised = run.error and run.steps and run.steps[0].status == "failed"
        seen.ending = (
            f"raised {type(run.error).__name__}" if raised else _steady([run.result, bool(run.error)])
        )
        seen.requests = [_steady(request) for request in model.requests[asked:]]
        return seen

    def verdict_on(self, recording):
        """Whatever is held is then allowed, as a person would allow it."""
        self.enter()
        for allow in ([], ["*"]):
            done = replay(self.graph, recording, recording.root.id, allow=allow)
            if done.outcome.status != "paused":
                break
        return done.comparison.verdict if done.steps else "stopped"


def _steady(value):
    return _GENERATED.sub(
        "", json.dumps(value, default=lambda other: getattr(other, "__dict__", None) or str(other))
    )


@dataclass
class Trial:
    change: str
    verdict: str
    then: Live
    now: Live

    @property
    def fault(self):
        """How the live runs contradict the verdict, if they do."""
        then, now = self.then, self.now
        holds = {
            "reproduced": then.outside == now.outside,
            "fixed": then.fails and not now.fails,
            "newly_failing": now.fails and then.outside != now.outside,
            "still_failing": then.fails and now.fails,
            "diverged": then.fails == now.fails
            and (then.outside, then.returns) != (now.outside, now.returns),
        }
        return None if holds.get(self.verdict, True) else f"false {self.verdict}: {self.change}"


@contextmanager
def stand_ins():
    read_only = settings.current().read_only
    with ModelServer(_script) as model, mock.patch.dict(os.environ, model.env):
        settings.update(read_only=["lookup"])
        try:
            yield model
        finally:
            settings.update(read_only=read_only)
            sys.modules.pop("mutated_app", None)


def trials(app, folder, model, sample=None):
    """Each mutant twice: as a change to the application, and with the application as its fix."""
    path, graph = APPS[app]
    source = path.read_text()
    chosen = list(mutants(source))
    if sample:
        chosen = random.Random(1).sample(chosen, sample)
    base = Version(source, folder / f"{app}.py", graph)
    good = base.live(model)
    assert not good.fails, good
    for number, (change, text) in enumerate(chosen):
        try:
            mutant = Version(text, folder / f"{app}_{number}.py", graph)
        except Exception:  # it cannot be imported, so there is nothing to replay
            continue
        seen = mutant.live(model)
        if seen.recording:
            yield Trial(f"{app}, {change}", mutant.verdict_on(good.recording), good, seen)
            yield Trial(f"{app}, undoing {change}", base.verdict_on(seen.recording), seen, good)
