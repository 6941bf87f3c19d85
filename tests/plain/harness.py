"""Short forms for recording and replaying a function, be it sync or async."""

import asyncio
import inspect

from flightreel.schema.payloads import run_of
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Run
from tests.support import replays


def recording_of(steps, **fields):
    return RecordedRun.of(Run(**dict(run_of(steps)) | fields), steps)


def record(fn, *args, **kwargs):
    def call():
        result = fn(*args, **kwargs)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    return replays.record(call, Exception).recording()


class Result(replays.Replayed):
    @property
    def origins(self):
        return [f"{step.name}:{step.origin}" for step in self.run.steps[1:]]


def replay(graph, original, start=None, person=None, **options):
    return Result(**vars(replays.replay(graph, original, start, person, **options)))
