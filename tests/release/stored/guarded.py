"""An application with a signed-in user and a gate, whose recording names classes of flightreel's own."""

from typing import TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph_sdk.auth.types import StudioUser

import flightreel
from flightreel.calls import Rejected

RECORDING = __name__ == "__main__"
flightreel.init(service="stored", code_version="1", debug=RECORDING)


class Claim(TypedDict, total=False):
    user: str
    outcome: str


@flightreel.tool
def refund(amount: int) -> str:
    raise AssertionError("the gate rejects this call, and a replay must serve that")


def pay(claim: Claim, config: RunnableConfig):
    user = config["configurable"]["langgraph_auth_user"]
    try:
        outcome = refund(80)
    except Rejected as rejected:
        outcome = str(rejected)
    return {"user": user.identity, "outcome": outcome}


graph = StateGraph(Claim).add_node(pay).add_edge(START, "pay").compile(name="guarded")

if RECORDING:
    graph.invoke({}, {"configurable": {"langgraph_auth_user": StudioUser("ada", is_authenticated=True)}})
    assert flightreel.flush(60)
