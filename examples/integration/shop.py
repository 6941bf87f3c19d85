"""An application on tinyagent. Install this folder with pip, and then run this file."""

from tinyagent import Agent

import flightreel

flightreel.init(service="tinyshop")


def refund(amount: int) -> str:
    print(f"Paying {amount}")
    return f"paid {amount}"


def scripted(instructions, messages):
    if messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": f"Done: {messages[-1]['content']}"}
    call = {"id": "call_1", "name": "refund", "args": {"amount": 80}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


agent = Agent("shop", "You refund orders.", scripted, [refund])

if __name__ == "__main__":
    print(agent.run("Refund order A-1042"))
    flightreel.flush()
