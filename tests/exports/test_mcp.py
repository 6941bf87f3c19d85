import asyncio
import os
import re
import sys

from mcp import Client, StdioServerParameters

from flightreel.client import Client as ApiClient
from flightreel.mcp_server.sizing import ANSWER, fitted
from flightreel.mcp_server.tools import build_server
from tests.exports.project import FIXED
from tests.support.processes import Runner


def talk(server, conversation):
    async def converse():
        async with Client(server) as client:

            async def call(tool, /, **arguments):
                result = await client.call_tool(tool, arguments)
                [block] = result.content
                assert len(block.text) <= ANSWER
                return "ERROR " * result.is_error + block.text

            await conversation(client, call)

    asyncio.run(converse())


def test_an_agent_finds_the_bug_and_checks_its_fix_over_stdio(story):
    run = story.original[:12]
    arguments = ["-m", "flightreel", "mcp", "--app", story.app]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, cwd=story.folder, env=os.environ | story.env | FIXED
    )

    async def conversation(client, call):
        assert run in await call("search_runs", query=story.original, status="ok")
        assert re.search(r"\n  quote \(node\) \w{16}\n    find_customer", await call("read_run", run=run))
        assert '"amount":100' in await call("read_step", run=run, step="quote")
        assert re.match(r"quote \(step \w+\) added: 100", await call("follow_value", run=run, path="amount"))

        fixed = await call("replay", run=run, step="quote", edits={"paid": 50}, stubs={"refund": "ok"})
        assert "Replay ok" in fixed and "output.amount: 100 → 30" in fixed, fixed
        assert await call("read_diff", run=re.search(r"run is (\w+)", fixed)[1]) == fixed

        assert "Its steps are: refunds, quote" in await call("read_step", run=run, step="qoute")
        assert (await call("read_run", run="../keys")).startswith("ERROR")

    talk(server, conversation)


def test_it_cannot_let_a_held_call_run(story):
    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == [
            "replay",
            "step_through",
            "try_change",
        ]

        held = await call("replay", run=story.original, step="quote", allow=["refund"], attended=True)
        assert "Replay paused" in held and "refund was held" in held and "--allow" not in held
        assert "Replay paused" in await call("replay", run=story.original, step="refund")

    with Runner(story.server, story.app, cwd=story.folder, env=story.env | FIXED):
        talk(build_server(ApiClient(story.server.url), None), conversation)
    assert story.refunded == ["100"]


def test_a_long_value_is_shortened_and_can_be_read_on(story):
    note = "".join(f"{number} " for number in range(4000))
    run = story.record(-1, note)

    async def conversation(client, call):
        step = await call("read_step", run=run, step="quote")
        assert f"[{len(note)} characters]" in step and "nothing was paid" in step
        text, start = "", 0
        while start is not None:
            part = await call("read_step", run=run, step="quote", path="input.note", start=start)
            more = re.search(r"\n\[.*start=(\d+)\]$", part)
            text, start = text + part.removesuffix(more[0] if more else ""), more and int(more[1])
        assert text == note

    talk(build_server(ApiClient(story.server.url), None), conversation)


def test_a_long_list_keeps_both_its_ends():
    shown = fitted({"messages": [{"content": f"turn {n} " * 50} for n in range(500)]}, 2800)

    assert len(shown) <= 2800 and "turn 0" in shown and "turn 499" in shown and "left out" in shown
