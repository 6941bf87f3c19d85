"""CPU that recording adds to one call, on the calling thread, with the spool and masking on.

    python -m benchmarks.call_overhead [--calls 400]

Each call is made in turn inside a run and outside one, against a scripted server on loopback, and the
medians are compared. A request holds about 2 KB of fresh text, and its reply 400 characters. In an agent,
all messages but the last are ones that the run has already seen.
"""

import argparse
import asyncio
import inspect
import json
import os
import secrets
import tempfile
import time
import urllib.request
from contextlib import nullcontext
from statistics import median

import aiohttp
import anthropic
import httpx
import openai
import requests
import urllib3
from langchain_core.messages import convert_to_messages
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import flightreel
from benchmarks.sdk_overhead import row, spread
from flightreel.core.spanformat import Kind
from flightreel.recording import start_step
from tests.support.model_server import ModelServer
from tests.support.sink import Sink

SENTENCE = "Please deliver the order to the office, and not to my home address. "


@tool
def look_up(order: str, note: str) -> dict:
    """Finds an order."""
    return {"order": order, "items": ["tea", "jam"], "note": note}


def fresh_request() -> dict:
    roles = ("user", "assistant", "user", "assistant", "user")
    messages = [{"role": role, "content": f"{secrets.randbelow(10**6)} {SENTENCE * 6}"} for role in roles]
    return {"model": "scripted", "messages": messages}


def ways(server: ModelServer, session: aiohttp.ClientSession) -> dict:
    url, key = f"{server.url}/chat/completions", "scripted"
    plain, pooled = httpx.Client(), requests.Session()
    gpt = openai.OpenAI(base_url=server.url, api_key=key)
    claude = anthropic.Anthropic(base_url=server.origin, api_key=key)
    chat = ChatOpenAI(model="scripted", base_url=server.url, api_key=key)

    history = convert_to_messages(fresh_request()["messages"][:4])

    async def by_aiohttp(request: dict) -> bytes:
        async with session.post(url, json=request) as response:
            return await response.read()

    def by_urllib(request: dict) -> bytes:
        sent = urllib.request.Request(url, json.dumps(request).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(sent) as response:
            return response.read()

    return {
        "httpx": lambda request: plain.post(url, json=request),
        "requests": lambda request: pooled.post(url, json=request),
        "urllib": by_urllib,
        "urllib3": lambda request: urllib3.request("POST", url, json=request),
        "aiohttp": by_aiohttp,
        "openai": lambda request: gpt.chat.completions.create(**request),
        "… streamed": lambda request: list(gpt.chat.completions.create(**request, stream=True)),
        "anthropic": lambda request: claude.messages.create(**request, max_tokens=100),
        "LangChain model": lambda request: chat.invoke(request["messages"]),
        "… in an agent": lambda request: chat.invoke([*history, request["messages"][0]]),
        "LangChain tool": lambda request: look_up.invoke(
            {"order": "A-17", "note": request["messages"][0]["content"]}
        ),
    }


async def microseconds(call, count: int) -> tuple[float, list[float]]:
    """The median without recording, and for each run of ten calls, what recording adds to their median."""
    bare, added = [], []
    for _ in range(count // 10):
        spent: dict[bool, list[float]] = {False: [], True: []}
        run = start_step(Kind.GRAPH, "benchmark", None)
        for recorded in (False, True) * 10:
            request = fresh_request()
            with run if recorded else nullcontext():
                began = time.thread_time_ns()
                if inspect.isawaitable(result := call(request)):
                    await result
                spent[recorded].append((time.thread_time_ns() - began) / 1000)
        run.finish(None)
        bare += spent[False]
        added.append(median(spent[True]) - median(spent[False]))
    return median(bare), added


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--calls", type=int, default=400)
    count = max(parser.parse_args().calls, 10)
    with (
        tempfile.TemporaryDirectory() as spool,
        Sink() as sink,
        ModelServer(lambda _: SENTENCE * 6) as server,
    ):
        os.environ["FLIGHTREEL_SPOOL"] = spool
        flightreel.init(endpoint=sink.url)
        row("Call", "Bare, µs", "Added, µs, with its quartiles")
        row("---", "--:", "--:")
        async with aiohttp.ClientSession() as session:
            calls = ways(server, session)
            for name, call in calls.items():
                bare, added = await microseconds(call, count)
                row(name, f"{bare:,.0f}", spread(added, ",.0f"))
        flightreel.flush(timeout=120)
        stored = sum(len(steps) - 1 for steps in sink.runs())
        if stored != count // 10 * 10 * len(calls):
            raise SystemExit(f"Only {stored} calls were recorded.")


if __name__ == "__main__":
    asyncio.run(main())
