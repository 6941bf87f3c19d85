"""A refund agent in Google ADK.

flightreel serve  # in another terminal
python with_google_adk.py  # needs GOOGLE_API_KEY and google-adk
flightreel replay RUN --from refund --set amount=80 --app with_google_adk.py
"""

import asyncio

from google.adk import Agent
from google.adk.runners import InMemoryRunner

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])


def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


root_agent = Agent(
    name="adk_refunds", model="gemini-2.5-flash", instruction="You refund orders.", tools=[lookup, refund]
)

if __name__ == "__main__":
    asyncio.run(InMemoryRunner(root_agent).run_debug("Please refund order A1"))
