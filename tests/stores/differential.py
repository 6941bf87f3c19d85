"""Runs one program untouched, recorded and served, and compares all that it saw.

A program is a generator that yields what a client's method returns, and is sent that, awaited if need be.
So one text serves a sync client and an async one.
"""

import asyncio
from inspect import isawaitable

from tests.calls.harness import record


def node_of(program, is_async):
    """A node's function. `program` takes no arguments."""

    def work(_):
        steps, value = program(), None
        try:
            while True:
                value = steps.send(value)
        except StopIteration as end:
            return end.value

    async def awork(_):
        steps = program()
        resume, value = steps.send, None
        while True:
            try:
                value = resume(value)
            except StopIteration as end:
                return end.value
            try:
                resume, value = steps.send, await value if isawaitable(value) else value
            except Exception as error:
                resume, value = steps.throw, error

    return awork if is_async else work


def described(value):
    """With every type. A set's order is another matter."""
    if isinstance(value, dict):
        return type(value).__name__, [(described(key), described(item)) for key, item in value.items()]
    if isinstance(value, set):
        return "set", sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return type(value).__name__, list(map(described, value))
    return type(value).__name__, repr(value)


def compare(program, live, nowhere, reset, *, is_async=False, repeatable=True):
    """`program` is given a place, and a function that notes what it sees. Returns the recording."""
    untouched, recorded, served = [], [], []

    def node(place, seen):
        return node_of(lambda: program(place, lambda value: seen.append(described(value))), is_async)

    reset()
    asyncio.run(node(live, untouched)(None)) if is_async else node(live, untouched)(None)
    reset()
    original = record(node(live, recorded))
    replayed = original.replay(code=node(nowhere, served), offline=True)

    assert replayed.outcome.status == "ok", replayed.outcome.error
    assert len(recorded) == len(untouched) > 0
    if repeatable:
        assert recorded == untouched
    assert served == recorded
    assert [step.name for step in replayed.of_kind("data")] == [
        step.name for step in original.of_kind("data")
    ]
    assert {step.origin for step in replayed.of_kind("data")} == {"recorded"}
    return original
