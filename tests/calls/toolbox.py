"""Tools that note in `done` each time they really run."""

from langchain_core.tools import tool

from tests.calls.harness import record

done = []


@tool
def refund(amount: int) -> str:
    """Pays the customer back."""
    done.append(amount)
    return f"refunded {amount}"


@tool
def look_up(key: str) -> str:
    """Reads."""
    done.append(key)
    return f"{key} #{len(done)}"


def refunding(amount):
    return refund.invoke({"amount": amount})


def chat(graph, **options):
    return record(graph, state={"messages": [("user", "hi")]}, **options)


def texts(state):
    return [message.content for message in state["messages"]]
