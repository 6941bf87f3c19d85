"""A refund agent in plain Python.

flightreel serve  # in another terminal
python with_plain_python.py  # needs OPENAI_API_KEY
flightreel replay RUN --from refund --set amount=80 --app with_plain_python.py
"""

import json

from openai import OpenAI

import flightreel

flightreel.init(service="refunds")
client = OpenAI()


@flightreel.tool(read_only=True)
def lookup(order: str) -> str:
    """The price that was paid for an order."""
    return "100"


@flightreel.tool
def refund(amount: int) -> str:
    """Pay the customer back."""
    return f"paid {amount}"


TOOLS = {"lookup": lookup, "refund": refund}
OFFERED = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": fields}}}
    for name, fields in [
        ("lookup", {"order": {"type": "string"}}),
        ("refund", {"amount": {"type": "integer"}}),
    ]
]


@flightreel.node
def think(messages: list) -> dict:
    reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=OFFERED)
    return reply.choices[0].message.model_dump(exclude_none=True)


@flightreel.node
def act(call: dict) -> dict:
    result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


@flightreel.graph
def plain_refunds(prompt: str) -> str:
    messages = [{"role": "system", "content": "You refund orders."}, {"role": "user", "content": prompt}]
    while "tool_calls" in (reply := think(messages)):
        messages = [*messages, reply, *map(act, reply["tool_calls"])]
    return reply["content"]


if __name__ == "__main__":
    print(plain_refunds("Please refund order A1"))
