"""The applications of growth.py. The variable SHAPE chooses one, and an argument gives its steps."""

import asyncio
import json
import operator
import os
import random
import sys
import time
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import flightreel

flightreel.init()

SHAPE = os.environ["SHAPE"]
DOCUMENTS = 2000
SENTENCE = "the parcel left our depot on monday and was signed for by a neighbour two days later"


def texts():
    """4 MB in all."""
    chance = random.Random(0)
    return [" ".join(chance.choices(SENTENCE.split(), k=420))[:2000] for _ in range(DOCUMENTS)]


def documents():
    return [{"page": page, "text": text} for page, text in enumerate(texts())]


def messages():
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts())]


@dataclass
class Shelf:
    documents: list
    visits: int = 0


@dataclass
class Library:
    shelf: Shelf


def array():
    import numpy

    return numpy.random.default_rng(time.time_ns()).random((1000, 1536), "float32")


def frame():
    import pandas

    return pandas.DataFrame(array()).add_prefix("c")


CARRIED = {
    "string": lambda: " ".join(texts()),
    "documents": documents,
    "nested": lambda: Library(Shelf(documents())),
    "keys": lambda: {f"page {page}": text for page, text in enumerate(texts())},
    "array": array,
    "frame": frame,
}


def loop():
    from langgraph.graph import START, StateGraph
    from langgraph.graph.message import add_messages

    class State(TypedDict):
        left: int
        carried: Any
        messages: Annotated[list, add_messages]

    def step(state):
        update = {"left": state["left"] - 1}
        if SHAPE == "messages":
            update["messages"] = [("assistant", f"{state['left']} to go")]
        elif SHAPE == "nested":
            shelf = state["carried"].shelf
            update["carried"] = Library(Shelf(shelf.documents, shelf.visits + 1))
        return update

    builder = StateGraph(State).add_node(step).add_edge(START, "step")
    graph = builder.add_conditional_edges(
        "step", lambda state: "step" if state["left"] else "__end__"
    ).compile()

    def prepare(steps):
        given = {"messages": messages()} if SHAPE == "messages" else {"carried": CARRIED[SHAPE]()}
        return lambda: graph.invoke({"left": steps, **given}, {"recursion_limit": 10**6})

    return graph, prepare


def fan_out():
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    class State(TypedDict):
        width: int
        carried: Any
        found: Annotated[list, operator.add]

    def step(task):
        return {"found": [task["number"]]}

    def spread(state):
        return [Send("step", {"number": n, "carried": state["carried"]}) for n in range(state["width"])]

    graph = StateGraph(State).add_node(step).add_conditional_edges(START, spread).compile()

    def prepare(steps):
        carried = CARRIED[SHAPE.removeprefix("send_")]()
        return lambda: graph.invoke({"width": steps, "carried": carried})

    return graph, prepare


def plain():
    @flightreel.tool(read_only=True)
    def look(number):
        return number

    @flightreel.node
    def step(number, carried=None):
        return look(number + int(os.environ.get("SHIFT", 0)))

    @flightreel.graph
    def work(steps, carried):
        return sum(step(number, carried) for number in range(steps))

    def prepare(steps):
        carried = documents() if SHAPE == "plain" else None
        return lambda: work(steps, carried)

    return work, prepare


def agent():
    import agents
    import httpx2
    from openai import AsyncOpenAI

    turns = []

    def respond(request):
        call = {
            "id": f"call_{len(turns)}",
            "type": "function",
            "function": {"name": "look", "arguments": "{}"},
        }
        message = {"role": "assistant"} | ({"tool_calls": [call]} if turns.pop() else {"content": "Done."})
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return httpx2.Response(
            200,
            json={
                "id": "1",
                "object": "chat.completion",
                "created": 1,
                "model": "scripted",
                "choices": [choice],
            },
        )

    def look() -> str:
        return "Nothing yet."

    agents.set_tracing_disabled(True)
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    client = AsyncOpenAI(api_key="none", base_url="http://127.0.0.1/v1", http_client=http)
    model = agents.OpenAIChatCompletionsModel("scripted", client)
    reader = agents.Agent(name="step", model=model, tools=[agents.function_tool(look)])

    def prepare(steps):
        turns[:] = range(steps // 2)
        given = [{"role": "user", "content": " ".join(texts())}]
        return lambda: asyncio.run(agents.Runner.run(reader, given, max_turns=steps))

    return reader, prepare


BUILDERS = {"send_string": fan_out, "send_documents": fan_out, "plain": plain, "small": plain, "agent": agent}
graph, prepare = BUILDERS.get(SHAPE, loop)()

if __name__ == "__main__":
    costs = []
    for steps in sys.argv[1:]:
        run = prepare(int(steps))
        began = time.thread_time()
        run()
        costs.append(time.thread_time() - began)
        assert flightreel.flush(300)
    print(json.dumps(costs))
