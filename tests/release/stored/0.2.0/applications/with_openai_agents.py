"""A refund agent in the OpenAI Agents SDK.

flightreel serve  # in another terminal
python with_openai_agents.py  # needs OPENAI_API_KEY
flightreel replay RUN --from refund --set amount=80 --app with_openai_agents.py
"""

from agents import Agent, Runner, function_tool

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])


@function_tool
def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


@function_tool
def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


agent = Agent(
    name="openai_refunds", model="gpt-5-mini", instructions="You refund orders.", tools=[lookup, refund]
)

if __name__ == "__main__":
    print(Runner.run_sync(agent, "Please refund order A1").final_output)
