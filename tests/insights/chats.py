"""Records a chat with an unanswered turn, a repeated reply, a pause, and a resume that fails once."""

import contextlib
import sys

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

import flightreel

flightreel.init()
outages = [ConnectionError("down")]


def guard(state):
    return {}


def agent(state):
    paying = "Pay" in state["messages"][-1].content
    return {"messages": [("assistant", "Shall I pay?" if paying else "You have 80 dollars.")]}


def pay(state):
    if "Shall" in state["messages"][-1].content:
        interrupt("Sure?")
        if outages:
            raise outages.pop()
        return {"messages": [("assistant", "Paid.")]}
    return {}


builder = StateGraph(MessagesState).add_node(guard).add_sequence([agent, pay]).add_edge(START, "guard")
builder.add_conditional_edges(
    "guard", lambda state: END if "spam" in state["messages"][-1].content else "agent"
)
graph, config = builder.compile(checkpointer=InMemorySaver()), {"configurable": {"thread_id": sys.argv[1]}}
for text in ("Buy spam", "Balance?", "More spam", "Balance?", "Pay it"):
    graph.invoke({"messages": [("user", text)]}, config)
with contextlib.suppress(ConnectionError):
    graph.invoke(Command(resume=True), config)
graph.invoke(None, config)
assert flightreel.flush(60)
