"""Whatever the stored frames hold, a read ends, and other runs are unharmed."""

import random

import pytest
from sqlalchemy import delete, select, update

from flightreel_collector.debugger import retention
from flightreel_collector.errors import Damaged
from flightreel_collector.runs import runs, search
from flightreel_collector.storage import frames as frame_format
from flightreel_collector.storage.tables import frames, steps
from tests.storage.spans import Trace, found, send


def store(collector):
    trace = Trace()
    root = trace.step("support")
    spans = [
        trace.step("refund", root, kind="tool", input={"note": "never arrived " * 20, "turn": turn})
        for turn in range(4)
    ]
    for span in spans:
        send(collector, span)
    return trace.id, spans


def damage(connection, run_id, chance):
    number = chance.randrange(4)
    frame = (frames.c.run_id == run_id) & (frames.c.number == number)
    step = update(steps).where(steps.c.run_id == run_id, steps.c.frame == number)
    data = connection.scalar(select(frames.c.data).where(frame)) or b"gone"
    at = chance.randrange(len(data))
    changes = [
        {"base": chance.choice([None, number, *range(-1, 6)])},
        {"data": data[:at]},
        {"data": data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]},
        {"data": chance.randbytes(40)},
    ]
    statements = [
        *(update(frames).where(frame).values(change) for change in changes),
        delete(frames).where(frame),
        step.values(frame=chance.choice([-1, 9])),
        step.values(byte_offset=chance.randrange(-50, 900)),
    ]
    connection.execute(chance.choice(statements))


def test_damaged_frames_give_the_right_span_or_say_that_they_are_damaged(collector):
    sound, _ = store(collector)
    chance, refused = random.Random(0), 0
    for _ in range(40 if collector.db.is_sqlite else 12):
        run_id, spans = store(collector)
        with collector.db.write() as connection:
            for _ in range(chance.randint(1, 2)):
                damage(connection, run_id, chance)
        for turn, span in enumerate(spans):
            try:
                assert runs.get_step(collector, run_id, span.span_id.hex()).state.input["turn"] == turn
            except Damaged:
                refused += 1
        for read in (runs.export_spans, runs.recording, lambda *run: search.steps_matching(*run, "never")):
            try:
                read(collector, run_id)
            except Damaged as error:
                assert run_id in str(error)
        assert sound in found(collector, q='"never arrived"', argument="turn=3")
        assert retention.delete_run(collector, run_id) == 1
    assert refused > 10
    assert found(collector, q="never") == [sound]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("bases", [{1: 1}, {0: 3}, {1: 2, 2: 1}])
def test_a_loop_of_bases_is_damage(collector, bases):
    run_id, spans = store(collector)
    with collector.db.write() as connection:
        connection.execute(update(frames).values(base=frames.c.number - 1).where(frames.c.number > 0))
        for number, base in bases.items():
            connection.execute(update(frames).where(frames.c.number == number).values(base=base))
    with pytest.raises(Damaged):
        runs.get_step(collector, run_id, spans[3].span_id.hex())


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_frame_is_not_unpacked_without_bound(collector, monkeypatch):
    run_id, spans = store(collector)
    monkeypatch.setattr(frame_format, "_MAX_PLAIN_BYTES", 100)
    with pytest.raises(Damaged):
        runs.get_step(collector, run_id, spans[0].span_id.hex())
