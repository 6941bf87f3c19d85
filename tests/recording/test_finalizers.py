"""The garbage collector ends an abandoned step wherever the application happens to be."""

import pytest

from flightreel.core.spanformat import Status

ABANDONED = """
    import asyncio, contextvars, gc, weakref
    flightreel.init()

    @flightreel.graph
    def talk():
        yield "first"
        yield "second"

    @flightreel.graph
    async def wait():
        await asyncio.sleep(0)

    def abandon(started):
        started.send(None)
        cycle = [started]
        cycle.append(cycle)

    class Thing:
        pass
"""
COLLECTED_INSIDE_SET = """
    def set_with_collection_at(allocation, variables):
        for variable in variables:
            variable.set(0)
        gc.disable()
        abandon({graph}())
        keep_the_count_above_zero = [Thing() for _ in range(50)]
        gc.set_threshold(gc.get_count()[0] + allocation)
        gc.enable()
        variables[-1].set(1)
        gc.set_threshold(700)
        gc.collect(0)
        seen = contextvars.copy_context()
        assert len(seen) == len(list(seen))
        assert [seen[variable] for variable in variables] == [0] * (len(variables) - 1) + [1]

    for size in (1, 3, 8, 16, 40):
        variables = [contextvars.ContextVar(str(each)) for each in range(size)]
        for allocation in range(8):
            contextvars.Context().run(set_with_collection_at, allocation, variables)
    flightreel.flush(60)
"""


@pytest.mark.parametrize("graph", ["talk", "wait"])
def test_a_step_that_is_collected_while_a_context_variable_is_set_does_not_crash_the_host(app, sink, graph):
    # That allocator overwrites freed memory, so that reading it shows.
    app.run(ABANDONED + COLLECTED_INSIDE_SET.format(graph=graph), PYTHONMALLOC="debug")
    assert [steps[0].status for steps in sink.runs()] == [Status.CANCELLED] * 40


def test_the_hosts_context_is_let_go_by_the_next_step_after_such_a_collection(app, sink):
    code = """
    session = contextvars.ContextVar("session")
    session.set(Thing())
    alive = weakref.ref(session.get())
    abandon(talk())
    gc.collect()
    session.set(None)
    run()
    assert alive() is None
    """
    app.run(ABANDONED + code)
