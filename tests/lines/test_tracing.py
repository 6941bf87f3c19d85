import asyncio
import contextvars
import gc
import inspect
import json
import sys
import threading
from collections import OrderedDict, defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel, SecretStr

import flightreel
from flightreel.lines import trace
from flightreel.schema.line_reading import NoLines, StepLines
from flightreel.values import MASK, encoder, masking
from flightreel.values.redact_rules import Payloads
from tests.plain.harness import record, replay


def replayed(function, *arguments, lines=True):
    node = flightreel.node(function)
    if inspect.iscoroutinefunction(function):

        async def flow(*given):
            return await node(*given)
    else:

        def flow(*given):
            return node(*given)

    graph = flightreel.graph(flow)
    return replay(graph, record(graph, *arguments), function.__name__, lines=lines)


def traced(function, *arguments):
    result = replayed(function, *arguments)
    assert result.comparison.verdict == "reproduced", result.comparison.summary
    return StepLines(result.one(function.__name__))


def changes(read):
    return [(change.path, change.after) for line in read.listed().items for change in line.changed]


def test_lines_come_in_order_with_what_each_changed_and_the_branch_not_taken():
    def double(n):
        return n * 2

    def work(numbers):
        total = 0
        for n in numbers:
            total += double(
                n,
            )
        if total < 0:
            total = 0
        del n
        return total

    lines = traced(work, [1, 2]).listed()
    turn = [("for n in numbers:", 0), ("total += double(", 0), ("return n * 2", 1)]
    assert [(line.source, line.depth) for line in lines.items] == [
        ("total = 0", 0), *turn, *turn, turn[0], ("if total < 0:", 0), ("del n", 0), ("return total", 0),
    ]  # fmt: skip
    assert [(c.path, c.before, c.after) for line in lines.items for c in line.changed] == [
        ("total", None, "0"), ("n", None, "1"), ("total", "0", "2"),
        ("n", "1", "2"), ("total", "2", "6"), ("n", "2", None),
    ]  # fmt: skip
    assert lines.items[0].arguments == {"numbers": "[1, 2]", "double": "<function double>"}
    assert [line.returned for line in lines.items if line.returned] == ["2", "4", "6"]
    assert not lines.broke_off
    (file,) = lines.files
    assert [file.source[line].strip() for line in file.not_run] == ["total = 0"]
    assert not any("def test_" in text for text in file.source.values())


def test_nothing_of_the_source_is_sent_unless_asked_for():
    def work():
        return 1

    step = replayed(work, lines=False).one("work")
    assert step.line_count == 0 and "return 1" not in step.model_dump_json()
    with pytest.raises(NoLines, match="--lines"):
        StepLines(step)
    before = sys.gettrace(), threading.gettrace(), sys.stdout
    assert traced(work).step.line_count == 1
    assert (sys.gettrace(), threading.gettrace(), sys.stdout) == before


@dataclass
class Cart:
    items: list


@dataclass(slots=True)
class Counter:
    count: int = 0


def test_a_change_in_place_is_put_down_to_its_line_and_its_path():
    def work():
        state = {"todo": [1, 2], "done": [], "cart": Cart([]), "counter": Counter(), "pad": list(range(20))}
        cart = state["cart"]
        state["done"].append(state["todo"].pop(0))
        cart.items.append("mug")
        state["counter"].count += 1
        cart.items = None

    assert changes(traced(work))[2:] == [
        ("state['todo'][0]", "2"), ("state['todo'][1]", None), ("state['done'][0]", "1"),
        ("cart.items[0]", "'mug'"), ("state['cart'].items[0]", "'mug'"),
        ("state['counter'].count", "1"),
        ("cart.items", "None"), ("state['cart'].items", "None"),
    ]  # fmt: skip


def test_everyday_values_read_as_python_writes_them():
    class Colour(Enum):
        RED = 1

    class Login(BaseModel):
        user: str
        word: SecretStr

    Point = namedtuple("Point", "x y")

    def work():
        for value in (
            (1,), {2}, b"a", Decimal("1.5"), datetime(2026, 1, 2, tzinfo=UTC), Colour.RED, Point(1, True),
            OrderedDict(a=1.0), defaultdict(list, {(1, 2): []}), Login(user="k", word="w"), threading.Lock(),
            "\ud800", 2**70, float("nan"),
        ):  # fmt: skip
            str(type(value))
        loop = []
        loop.append(loop)

    assert [after for _, after in changes(traced(work))] == [
        "(1,)", "{2}", "b'a'", "Decimal('1.5')", "datetime('2026-01-02T00:00:00+00:00')", "Colour.RED",
        "Point(x=1, y=True)", "OrderedDict({'a': 1.0})", "defaultdict({(1, 2): []})",
        f"Login(user='k', word=SecretStr({MASK}))", "<lock>", "'\\ud800'", str(2**70), "nan",
        "[]", "<the list around it>",
    ]  # fmt: skip


def test_showing_a_value_runs_none_of_its_code():
    touched = []

    def spy(name):
        def method(*_):
            touched.append(name)
            raise AssertionError(name)

        return method

    names = "repr str len iter eq bool getattr getattribute getitem format hash reversed"
    spies = {f"__{name}__": spy(name) for name in names.split()}
    Meta = type("Meta", (type,), {name: spies[name] for name in ("__repr__", "__eq__", "__hash__")})
    more = {name: spy(name) for name in ("items", "keys", "copy")} | {"__class__": property(spy("class"))}
    bases = (object, dict, OrderedDict, list, tuple, set, str, int, float, bytes, Exception)
    made = [Meta("Spy", (base,), spies | more | {"lazy": property(spy("lazy"))}) for base in bases]

    def work():
        numbers = (n for n in range(3))
        for cls in made:
            value = cls()
            nested = {"in": [value]}
        return [len(nested), *numbers]

    assert ("value", "Spy()") in changes(traced(work))
    assert touched == []


def test_an_object_ends_when_it_would_have_and_locals_keeps_its_meaning():
    def arguments(a, b):
        given = locals()
        other = 3
        return [*given, other]

    def work():
        events = []

        class Handle:
            def __del__(self):
                events.append("closed")

        box = [Handle()]
        box.clear()
        events.append("after")
        return events, arguments(1, 2)

    assert replayed(work).state == (["closed", "after"], ["a", "b", 3])


def test_threads_that_share_a_variable_lose_no_update():
    def work():
        count, lock = 0, threading.Lock()

        def add():
            nonlocal count
            for _ in range(1000):
                with lock:
                    count += 1

        threads = [threading.Thread(target=add) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return count

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        assert replayed(work).state == 4000
    finally:
        sys.setswitchinterval(interval)


def test_what_a_finalizer_assigns_to_a_shared_variable_is_not_undone():
    """A collection is where another thread gets its turn in the middle of the tracer's reading."""

    def work():
        count, calls, thresholds, thread = 0, [], gc.get_threshold(), threading.get_ident()

        def add(phase, details):
            nonlocal count
            if threading.get_ident() == thread:
                count += 1
                calls.append(phase)

        gc.callbacks.append(add)
        try:
            for allocations in range(1, 40):
                gc.set_threshold(allocations)
                made = [[] for _ in range(allocations)]
                made.clear()
        finally:
            gc.callbacks.remove(add)
            gc.set_threshold(*thresholds)
        return count, len(calls)

    count, calls = replayed(work).state
    assert count == calls > 0


def test_threads_and_tasks_are_traced_also_in_a_pool_that_is_older_than_the_replay():
    def square(n):
        return n * n

    async def halve(n):
        await asyncio.sleep(0)
        return n // 2

    with ThreadPoolExecutor(1) as pool:

        async def work():
            first = pool.submit(square, 3).result()
            second = await asyncio.to_thread(square, 4)
            return await asyncio.gather(halve(first), halve(second))

        lines = traced(work).listed().items
    returns = [(line.returned, line.beside, line.depth) for line in lines if line.returned]
    assert returns == [
        ("9", "thread", 1),
        ("16", "thread", 1),
        ("[4, 8]", None, 0),
        ("4", "task", 1),
        ("8", "task", 1),
    ]
    assert not any(line.raised for line in lines)


def test_a_generator_is_entered_from_each_line_that_resumes_it():
    def numbers():
        yield 1
        yield 2

    def work():
        source = numbers()
        first = next(source)
        rest = contextvars.copy_context().run(list, source)
        return first, rest

    read = traced(work)
    lines = read.listed().items
    yields = [(line.yielded, lines[read.callers[line.index]].source[:5]) for line in lines if line.yielded]
    assert yields == [("1", "first"), ("2", "rest ")]


@pytest.mark.parametrize("again", ["bare", "named", "never"])
def test_a_failure_opens_where_its_error_began(again):
    def look_up(key):
        return {"a": 1}[key]

    def work():
        try:
            look_up("caught")
        except KeyError:
            look_up("a")
        try:
            look_up("b")
        except KeyError as error:
            if again == "bare":
                raise
            if again == "named":
                raise error
        finally:
            look_up("a")

    lines = traced(work).listed()
    if again == "never":
        assert lines.raised_at is None
    else:
        assert lines.items[lines.raised_at].arguments == {"key": "'b'"}


def test_a_comprehension_that_raises_shows_its_item():
    def work():
        return [1 / n for n in (2, 1, 0, 5)]

    read = traced(work)
    assert read.previews[read.variables_at(read.raised_at)["n"]] == "0"


def test_a_hot_loop_is_cut_and_what_follows_it_is_kept(monkeypatch):
    monkeypatch.setattr(trace, "MOST_LINES", 50)

    def check(n):
        return 1 / (999 - n)

    def work():
        for n in range(900):
            check(n)
        middle = n
        for n in range(middle, 2000):
            check(n)

    read = traced(work)
    lines = read.listed()
    assert lines.total < 90 and lines.left_out > 2900
    assert sum(line.left_out + line.left_out_inside for line in lines.items) == lines.left_out
    assert ("middle", "899") in changes(read)
    assert lines.items[lines.raised_at].arguments == {"n": "999"}


def test_a_large_value_is_cut_and_says_so():
    def work():
        text = "x" * 50_000
        numbers = list(range(5000))
        numbers.append(-1)
        return len(text)

    (_, text), (_, numbers), appended = changes(traced(work))
    assert text.endswith("[cut: 50,000 characters]") and len(text) < 1100
    assert numbers.endswith("… 5,000 in all]")
    assert appended == ("numbers[5000]", "-1")


def test_secrets_are_masked_in_values_source_and_prints(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "from-the-environment-77")
    monkeypatch.setattr(masking, "active", masking.Masker(["passport", r"CASE-\d+"]))
    encoder.forget()

    def connect(user, password="in-a-default-1"):
        return len(user)

    def work():
        import os

        early = "-".join(["named", "later", "22"])
        password = early
        pin = 4821
        passport = {"number": "-".join("XY9")}
        headers = [("Authorization", "Bearer " + "in-a-pair-3a".upper())]
        fields = {"name": "password", "value": "-".join(["by", "neighbour", "4"])}
        secret = os.getenv("UNSET_NAME", "in-a-fallback-5")
        pem = """-----BEGIN PRIVATE KEY-----
        MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7
        -----END PRIVATE KEY-----"""
        url = "postgres://app:in-a-url-6@db/shop"  # token=sk-proj-abcdefghij0123456789ABCDEFGHIJ0123456789
        copied = os.environ["SHOP_API_KEY"] + " CASE-881"
        print(early, copied)
        connect("kim", password=password)
        return len([pin, passport, headers, fields, secret, pem, url])

    read = traced(work)
    stored = read.step.trace + json.dumps([entry.message for entry in read.step.logs])
    for secret in (
        "named-later-22", "4821", "X-Y-9", "IN-A-PAIR", "by-neighbour-4", "in-a-fallback", "in-a-default",
        "MIIEvQ", "in-a-url", "abcdefghij", "from-the-environment", "CASE-881",
    ):  # fmt: skip
        assert secret not in stored
    assert read.listed().items[-3].source == 'connect("kim", password=password)'
    assert "UNSET_NAME" in stored


def test_a_variable_s_name_does_not_change_how_the_result_is_masked():
    def work():
        token = "a1b2c3d4e5f6"
        return {"reference": token}

    assert replayed(work).state == {"reference": "a1b2c3d4e5f6"}


def test_a_step_whose_payloads_are_withheld_has_no_lines_or_logs(monkeypatch):
    monkeypatch.setattr(masking, "active", masking.Masker([Payloads(("diagnose",))]))

    @flightreel.node
    def diagnose():
        print("a rash")

    @flightreel.graph
    def visit():
        diagnose()

    step = replay(visit, record(visit), "visit", lines=True).one("diagnose")
    assert (step.trace, step.logs) == (None, [])


def test_runaway_recursion_fails_as_it_did_and_shows_its_lines():
    def descend(depth):
        return descend(depth + 1)

    def work():
        return descend(0)

    step = replayed(work).one("work")
    lines = StepLines(step).listed()
    assert step.exception_type == "RecursionError" and lines.total > 100 and lines.broke_off
    assert lines.items[lines.raised_at].source == "return descend(depth + 1)"


def test_a_shared_variable_is_still_bound_after_the_stack_was_full():
    def work():
        deepest = 0

        def descend(depth):
            nonlocal deepest
            try:
                deepest = depth
                return descend(depth + 1)
            except RecursionError:
                return deepest >= depth

        return descend(0)

    assert replayed(work).state is True


def test_lines_that_were_damaged_on_the_way_are_refused_in_a_sentence():
    def work():
        return [1]

    step = traced(work).step
    for damaged in (
        step.trace[:50],
        step.trace.replace('"call":0', '"call":7'),
        step.trace.replace('"items":[', '"items":[99,'),
    ):
        with pytest.raises(NoLines, match="damaged"):
            StepLines(step.model_copy(update={"trace": damaged}))
