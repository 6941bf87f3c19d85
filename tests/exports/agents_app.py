"""The same refund in two agent frameworks. FRAMEWORK chooses, and the fix is in the instructions."""

import os
import sys

import flightreel

flightreel.init(service="files-agents")

INSTRUCTIONS = "Refund 80." if os.environ.get("FIXED") else "Refund 100."


def refund(amount: int) -> str:
    """Pay money back."""
    print(flightreel.run_id(), file=sys.stderr)
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


if os.environ["FRAMEWORK"] == "openai_agents":
    from agents import Agent, Runner, function_tool

    agent = Agent(name="clerk", instructions=INSTRUCTIONS, tools=[function_tool(refund)], model="scripted")

    def run(prompt):
        return Runner.run_sync(agent, prompt)
else:
    from pydantic_ai import Agent

    agent = Agent("openai-chat:scripted", name="clerk", instructions=INSTRUCTIONS, tools=[refund])
    run = agent.run_sync

if __name__ == "__main__":
    run("I want my money back.")
    assert flightreel.flush(60)
