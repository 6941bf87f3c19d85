"""A held tool is rehearsed from its card, the command line, the prompt and MCP, and pays nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client

from flightreel.client import Client as ApiClient
from flightreel.mcp_server.tools import build_server
from tests.support.processes import cli
from tests.support.terminal import Terminal
from tests.web_replay.desk import ORDER, field, press
from tests.web_replay.test_results import held


@pytest.fixture(autouse=True)
def nothing_is_paid(desk):
    yield
    assert desk.ledger.read_text() == ""


def edited(desk):
    return "replay", desk.run("plain"), "--from", "quote", "--set", "paid=70"


def test_from_the_card_with_an_edit(desk, page):
    page.goto(f"{desk.url}/replays/{held(desk, 70)}")
    press(page, "Edit…")
    field(page, "amount").fill("65")
    press(page, "Rehearse with this edit")

    replay = desk.shown_replay(page)

    assert replay["output"]["receipt"] == "paid 65"
    assert [(file["path"], file["content"]) for file in replay["files"]] == [("ledger", f"{ORDER} 65\n")]


def test_by_option(desk):
    done = cli(*edited(desk), "--rehearse", "ref*", cwd=desk.folder, env=desk.server.env)

    assert done.returncode == 0 and f"| {ORDER} 70" in done.stdout and "rehearsed" in done.stdout, done


def test_at_the_prompt(desk):
    terminal = Terminal(*edited(desk), "--app", "refunds.py", cwd=desk.folder, env=desk.server.env)

    terminal.answer("What now?", "rehearse")

    assert terminal.end() == 0 and f"{ORDER} 70" in terminal.screen, terminal.screen


def test_over_mcp(desk):
    async def replay():
        async with Client(build_server(ApiClient(desk.url, None), None)) as client:
            request = {"run": desk.run("plain"), "step": "quote", "edits": {"paid": 70}}
            return await client.call_tool("replay", request | {"rehearse": ["refund"]})

    with ThreadPoolExecutor() as pool:  # the browser's loop may be running in this thread
        text = pool.submit(asyncio.run, replay()).result().content[0].text

    assert "rehearsed" in text and f"| {ORDER} 70" in text, text
