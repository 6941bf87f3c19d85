"""A refund agent in Pydantic AI.

flightreel serve  # in another terminal
python with_pydantic_ai.py  # needs OPENAI_API_KEY
flightreel replay RUN --from refund --set amount=80 --app with_pydantic_ai.py
"""

from pydantic_ai import Agent

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])

pydantic_refunds = Agent("openai:gpt-5-mini", instructions="You refund orders.")


@pydantic_refunds.tool_plain
def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


@pydantic_refunds.tool_plain
def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


if __name__ == "__main__":
    print(pydantic_refunds.run_sync("Please refund order A1").output)
