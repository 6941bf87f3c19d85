"""A refund agent in Strands.

flightreel serve  # in another terminal
python with_strands.py  # needs OPENAI_API_KEY and strands-agents[openai]
flightreel replay RUN --from refund --set amount=80 --app with_strands.py
"""

from strands import Agent, tool
from strands.models.openai import OpenAIModel

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])


@tool
def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


@tool
def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


strands_refunds = Agent(
    OpenAIModel(model_id="gpt-5-mini"),
    system_prompt="You refund orders.",
    tools=[lookup, refund],
    callback_handler=None,
)

if __name__ == "__main__":
    print(strands_refunds("Please refund order A1"))
