"""A refund agent in LlamaIndex.

flightreel serve  # in another terminal
python with_llamaindex.py  # needs OPENAI_API_KEY and llama-index-llms-openai
flightreel replay RUN --from refund --set amount=80 --app with_llamaindex.py
"""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

import flightreel

flightreel.init(service="refunds", read_only=["lookup"])


def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


agent = FunctionAgent(
    name="llamaindex_refunds",
    llm=OpenAI("gpt-5-mini"),
    system_prompt="You refund orders.",
    tools=[lookup, refund],
)


async def main() -> None:
    print(await agent.run(user_msg="Please refund order A1"))


if __name__ == "__main__":
    asyncio.run(main())
