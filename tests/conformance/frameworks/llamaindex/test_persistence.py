"""A replay writes neither to a memory's blocks nor to a runtime that stores its runs."""

from typing import ClassVar

from llama_index.core.memory import BaseMemoryBlock, Memory
from workflows import Context, Workflow, step
from workflows.events import Event, StartEvent, StopEvent
from workflows.plugins.basic import BasicRuntime
from workflows.runtime.runtime_decorators import BaseRuntimeDecorator

import flightreel
from flightreel.integrations.llamaindex import store
from tests.conformance.frameworks.llamaindex.shop import run
from tests.conformance.frameworks.llamaindex.test_agents import shop
from tests.plain.harness import record, replay


class Facts(BaseMemoryBlock[str]):
    kept: ClassVar[list[str]] = []  # as in a database, which older releases' copies of a memory share

    async def _aget(self, messages=None, **_):
        return f"Ann has sent {len(self.kept)} messages."

    async def _aput(self, messages):
        self.kept.extend(str(each.content) for each in messages)


def test_a_block_is_neither_read_nor_written_and_the_model_is_told_what_it_gave(model, tmp_path):
    model.script = lambda _: "Noted, and thank you very much for telling us about it."
    facts, agent = Facts(name="facts"), shop()
    memory = Memory.from_defaults(
        async_database_uri=f"sqlite+aiosqlite:///{tmp_path}/memory.db",
        memory_blocks=[facts],
        token_limit=200,
        token_flush_size=10,
        chat_history_token_ratio=0.1,
    )

    @flightreel.graph
    def desk(text: str) -> str:
        return str(run(agent, user_msg=text, memory=memory))

    desk("My parcel is blue.")
    original = record(desk, "It has not come.")
    assert "Ann has sent" in str(model.requests[-1])
    desk("Nor has the other one.")
    kept = list(facts.kept)
    model.requests.clear()

    assert replay(desk, original, original.root.id).comparison.verdict == "reproduced"
    assert kept
    assert (facts.kept, model.requests) == (kept, [])


class Storing(BaseRuntimeDecorator):
    def __init__(self):
        super().__init__(BasicRuntime())
        self.runs = []

    def run_workflow(self, run_id, *args, **kwargs):
        self.runs.append(run_id)
        return super().run_workflow(run_id, *args, **kwargs)


class Noted(Event):
    pass


class Ledger(Workflow):
    @step
    async def note(self, ctx: Context, ev: StartEvent) -> Noted:
        await ctx.store.set("order", ev.order)
        return Noted()

    @step
    async def tell(self, ctx: Context, ev: Noted) -> StopEvent:
        return StopEvent(result=await ctx.store.get("order"))


def test_a_runtime_of_the_applications_never_sees_a_replay():
    runtime = Storing()
    ledger = Ledger(runtime=runtime)
    original = record(run, ledger, order="A1")
    result = replay(ledger, original, "tell")

    assert (result.output, result.comparison.verdict) == ("A1", "reproduced")
    assert (len(runtime.runs), ledger.runtime) == (1, runtime)


def test_a_run_whose_store_was_not_recorded_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "InMemoryStateStore", Storing)  # so that the real one counts as a database's
        original = record(run, Ledger(), order="A1")

    assert "kept its store in a durable runtime" in replay(Ledger(), original, "tell").refusal
