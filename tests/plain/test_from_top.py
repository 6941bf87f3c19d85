"""The layer for frameworks that are replayed from the top, on a framework of two nodes."""

import pytest

from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top, replayers
from flightreel.integrations.from_top.graph import FromTopGraph
from tests.plain.harness import record, replay

NODES = ("first", "second")


class Counter:
    def __init__(self, result=lambda count: count):
        self.count, self.ran, self.result = 0, [], result

    def run(self, label):
        return from_top.run(Step(self, Kind.GRAPH, "", {"label": label}), self._nodes)

    def _nodes(self, given):
        results = [from_top.run(Step(self, Kind.NODE, name, {}), self._body(name)) for name in NODES]
        return [given["label"], results[-1]]

    def _body(self, name):
        def body(_):
            self.ran.append(name)
            self.count += 1
            return self.result(self.count)

        return body


class Step(from_top.FrameworkStep):
    integration = "counter"
    types = {"count": int}  # noqa: RUF012

    def __init__(self, counter, *rest):
        super().__init__(*rest)
        self.counter = counter

    def picture(self):
        return from_top.Picture(
            "counter", __name__, from_top.draw([(name, Kind.NODE, None) for name in NODES], [])
        )

    def state(self):
        return {"count": self.counter.count}

    def set_state(self, state):
        self.counter.count = state["count"]


class Replayable(FromTopGraph):
    def step(self):
        return Step(self.source, Kind.GRAPH, "", {"label": ""})

    def run(self, arguments, options):
        return self.source.run(arguments["label"])


@pytest.fixture
def original(monkeypatch):
    monkeypatch.setattr(replayers, "adapt", Replayable)
    counter = Counter()
    counter.count = 10
    return record(counter.run, "a")


def test_an_earlier_node_is_served_with_its_state(original):
    counter = Counter()
    result = replay(counter, original, "second")

    assert (result.output, result.comparison.verdict, counter.ran) == (["a", 12], "reproduced", ["second"])


def test_the_graph_starts_from_its_recorded_state_with_an_edit(original):
    assert replay(Counter(), original, "counter", input={"label": "b"}).output == ["b", 12]


def test_a_nodes_state_can_be_edited_and_is_checked(original):
    assert replay(Counter(), original, "second", input={"count": 1}).output == ["a", 2]
    assert "count" in replay(Counter(), original, "second", input={"count": "many"}).refusal


def test_a_node_whose_result_could_not_be_recorded_runs_again(original):
    def build():
        return Counter(lambda count: object() if count == 1 else count)

    counter = build()

    assert replay(counter, record(build().run, "a"), "second").output == ["a", 2]
    assert counter.ran == list(NODES)
