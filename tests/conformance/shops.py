"""One refund agent, written for each integration: it looks an order up, refunds it, and says so."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import Any

import flightreel
from tests.support.model_server import tool_call

MODEL = "scripted"
POLICY = "You refund orders."


@dataclass
class World:
    """What lies outside the agent."""

    price: int = 100
    down: bool = False
    lookups: list = field(default_factory=list)
    refunds: list = field(default_factory=list)


world = World()


def lookup(order: str) -> str:
    """The price of an order."""
    world.lookups.append(order)
    return str(world.price)


def refund(amount: int) -> str:
    """Pay the customer back."""
    if world.down:
        raise ConnectionError("The bank is down.")
    world.refunds.append(amount)
    return f"paid {amount}"


def text_of(content):
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content


def conversation(request):
    """The system prompt, the user's last words and the tools' results since, in either of OpenAI's APIs."""
    system, asked, results = request.get("instructions") or "", "", []
    for item in request.get("messages") or request["input"]:
        if item.get("role") in ("system", "developer"):
            system += text_of(item["content"])
        elif item.get("role") == "user":
            asked, results = text_of(item["content"]), []
        elif item.get("role") == "tool" or item.get("type") == "function_call_output":
            result = text_of(item.get("content") or item.get("output"))
            results.append(json.loads(result)["result"] if result.startswith('{"result"') else result)
    return system, asked, results


def script(request):
    system, asked, results = conversation(request)
    if not results:
        return tool_call("lookup", order=(re.findall(r"\b[A-Z]\d\b", asked) or asked.split())[-1])
    if len(results) == 1:
        return tool_call("refund", amount=int(results[0]) // (2 if "half" in system else 1))
    return f"Done: {results[-1]}"


@dataclass
class Shop:
    graph: Any
    ask: Any
    """Runs it on a prompt and returns its last words."""
    stream: Any
    node: str
    """The node that makes the first model call."""
    says: Any = str
    """From a text, the result of that node with which the run ends on those words."""
    editable: str = "context"
    """The key of that node's input that a person can change."""
    system: Any = str
    """From a policy, the system prompt that the framework makes of it."""
    from_top: bool = False
    """Whether a replay shows the calls before the chosen one again, served."""
    survives_tool_errors: bool = False
    """Whether the framework tells the model of a tool's exception, and goes on."""


def langgraph(policy=POLICY):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, max_retries=0, stream_usage=True)
    graph = create_agent(model, [lookup, refund], system_prompt=policy, name="shop")

    def stream(prompt):
        pieces = graph.stream({"messages": [("user", prompt)]}, stream_mode="messages")
        return [piece.text for piece, _ in pieces if piece.type != "tool" and piece.text]

    return Shop(
        graph,
        lambda prompt: graph.invoke({"messages": [("user", prompt)]})["messages"][-1].text,
        stream,
        "model",
        lambda text: {"messages": [{"role": "assistant", "content": text}]},
        "messages",
    )


def plain(policy=POLICY):
    from openai import OpenAI

    client = OpenAI(max_retries=0)
    tools = {"lookup": flightreel.tool(lookup), "refund": flightreel.tool(refund)}
    pieces = []

    @flightreel.node
    def think(messages: list, streamed: bool) -> dict:
        asked = {"model": MODEL, "messages": [{"role": "system", "content": policy}, *messages]}
        if streamed:
            with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as events:
                pieces.extend(event.delta for event in events if event.type == "content.delta")
                message = events.get_final_completion().choices[0].message
        else:
            message = client.chat.completions.create(**asked).choices[0].message
        wanted = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in message.tool_calls or ()
        ]
        return {"role": "assistant", "content": message.content} | ({"tool_calls": wanted} if wanted else {})

    @flightreel.node
    def act(call: dict) -> dict:
        try:
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        except flightreel.calls.Rejected as rejected:
            result = str(rejected)
        return {"role": "tool", "tool_call_id": call["id"], "content": result}

    @flightreel.graph
    def shop(prompt: str, streamed: bool = False) -> str:
        messages = [{"role": "user", "content": prompt}]
        while "tool_calls" in (reply := think(messages, streamed)):
            messages = [*messages, reply, *map(act, reply["tool_calls"])]
        return reply["content"]

    return Shop(
        shop,
        shop,
        lambda prompt: shop(prompt, True) and pieces,
        "think",
        lambda text: {"role": "assistant", "content": text},
        "messages",
    )


def openai_agents(policy=POLICY):
    from agents import Agent, Runner, function_tool

    tools = [function_tool(lookup), function_tool(refund, failure_error_function=None)]
    agent = Agent(name="shop", instructions=policy, model=MODEL, tools=tools)

    async def stream(prompt):
        events = Runner.run_streamed(agent, prompt).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return [event.delta for event in raw if event.type == "response.output_text.delta"]

    return Shop(
        agent,
        lambda prompt: asyncio.run(Runner.run(agent, prompt)).final_output,
        lambda prompt: asyncio.run(stream(prompt)),
        "shop",
    )


def pydantic_ai(policy=POLICY):
    from pydantic_ai import Agent

    agent = Agent(f"openai-chat:{MODEL}", name="shop", instructions=policy, tools=[lookup, refund])

    async def stream(prompt):
        async with agent.run_stream(prompt) as response:
            return [piece async for piece in response.stream_text(delta=True, debounce_by=None)]

    return Shop(
        agent,
        lambda prompt: asyncio.run(agent.run(prompt)).output,
        lambda prompt: asyncio.run(stream(prompt)),
        "shop",
    )


BUILDERS = [langgraph, plain, openai_agents, pydantic_ai]
