"""A refund agent in CrewAI.

flightreel serve  # in another terminal
python with_crewai.py  # needs OPENAI_API_KEY and crewai
flightreel replay RUN --from refund --set amount=80 --app with_crewai.py
"""

from crewai import Agent, Crew, Task
from crewai.tools import tool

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


clerk = Agent(
    role="clerk",
    goal="Settle orders.",
    backstory="You refund orders.",
    tools=[lookup, refund],
    llm="gpt-5-mini",
)
settle = Task(
    name="settle", description="Please refund order {order}", expected_output="What was paid.", agent=clerk
)
crew = Crew(name="crewai_refunds", agents=[clerk], tasks=[settle])

if __name__ == "__main__":
    print(crew.kickoff({"order": "A1"}))
