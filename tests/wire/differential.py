"""Runs a way live and then served, and compares all that it saw. As a script, for the other environment."""

import random
import re

import flightreel
from tests.support import replays
from tests.wire.providers import Providers, Script
from tests.wire.ways import ELSEWHERE, observe

FRESH = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|call_[\da-f]{28}(?![\da-f])| at 0x[\da-f]+")
"""What a library draws itself, each time."""
_WORDS = ("Refund", " 80 €", ' "now"', "\n", " <b>&", " 好的", " 🙂", " \\n", " data: ", "{", "}")


def scripts(name):
    """Every way meets each kind of trouble, in a combination and with a text of its own."""
    chance = random.Random(name)
    for trouble in (
        {},
        {"compressed": True},
        {"cut_every": chance.randint(20, 300)},
        {"breaks_off": True},
        {"refusals": [429]},
    ):
        text = "".join(chance.choices(_WORDS, k=chance.randint(4, 12)))
        yield Script(text, calls_tool=chance.random() < 0.5, ascii_only=chance.random() < 0.5, **trouble)


class Observed:
    """A run of one function, whose results are kept from the recording so that nothing masks them."""

    def __init__(self, function):
        self.original = self.function = function
        self.seen = []

        @flightreel.graph(name="work")
        def work():
            self.seen.append(self.function())

        self.graph = work
        self.run = replays.record(work)
        self.live = self.seen.pop()

    def replay(self, function=None, start="work", **options):
        self.function, self.seen = function or self.original, []
        replay = replays.replay(self.graph, self.run.recording(), start, **options)
        replay.got = self.seen[0] if self.seen else None
        return replay


def check(providers, name, way, *, is_model):
    for script in scripts(name):
        providers.script, healthy = script, not (script.breaks_off or script.refusals)
        observed = Observed(lambda: observe(way, providers.url))
        asked = len(providers.requests)

        replay = observed.replay()

        live, served = (
            [FRESH.sub("", repr(each)) for each in seen] for seen in (observed.live, replay.got or [])
        )
        assert replay.outcome.status == "ok", (script, replay.outcome)
        for then, now in zip(live, served, strict=False):
            assert now == then, f"{name}, {script}:\n{then}\n{now}"
        assert len(served) == len(live) and len(providers.requests) == asked, (name, script, live[-1])
        if healthy:
            assert not live[-1].startswith("('raised'") and not replay.outcome.caveats, (
                live[-1],
                replay.outcome,
            )
        if healthy and is_model:
            [step] = observed.run.of_kind("model")
            assert (step.prompt_tokens, step.completion_tokens) == (10, 5), (name, step.attributes)
            assert not observed.run.of_kind("http") and replay.of_kind("model")[0].prompt_tokens == 0


if __name__ == "__main__":
    with Providers() as server:
        for each in ELSEWHERE:
            check(server, each, ELSEWHERE[each], is_model=True)
            print(each)
