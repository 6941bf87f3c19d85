"""A refund agent in LangGraph.

flightreel serve  # in another terminal
python with_langgraph.py  # needs OPENAI_API_KEY
flightreel replay RUN --from refund --set amount=80 --app with_langgraph.py
"""

from langchain.agents import create_agent

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])


def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


agent = create_agent(
    "openai:gpt-5-mini", [lookup, refund], system_prompt="You refund orders.", name="langgraph_refunds"
)

if __name__ == "__main__":
    print(agent.invoke({"messages": [("user", "Please refund order A1")]})["messages"][-1].text)
