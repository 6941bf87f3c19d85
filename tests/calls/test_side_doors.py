"""Ways round the rules that are closed."""

import asyncio
import subprocess
import sys

import httpx
import httpx2
import pytest
import requests
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import Command, interrupt

import flightreel
from flightreel.core.errors import AppError
from flightreel.engine.app import load_app
from tests.calls.harness import record
from tests.calls.toolbox import done, refunding
from tests.support import replays


def looking_up(inside):
    """A read-only tool that does `inside` only for an argument which the recording lacks."""

    @flightreel.tool(read_only=True)
    def look_up(key: str):
        if key == "new":
            inside()
        return key

    return record(look_up, "old")


@pytest.mark.parametrize(("method", "status"), [("POST", "ok"), ("PUT", "paused"), ("DELETE", "paused")])
@pytest.mark.parametrize("client", ["requests", "urllib3"])
def test_a_read_only_tool_vouches_only_for_requests_that_may_be_reads(web, client, method, status):
    send = requests.request if client == "requests" else requests.packages.urllib3.request

    outcome = looking_up(lambda: send(method, web.url + "/rows")).replay(input={"given": "new"}).outcome

    assert (outcome.status, len(web.seen)) == (status, status == "ok")


@pytest.mark.parametrize(
    ("name", "inside"),
    [("subprocess", lambda: subprocess.run([sys.executable, "-ISc", ""])), ("refund", lambda: refunding(1))],
)
def test_a_known_write_inside_a_read_only_tool_is_held_until_it_is_allowed(name, inside):
    run = looking_up(inside)

    held = run.replay(input={"given": "new"}).outcome

    assert held.status == "paused" and held.error.startswith(name) and not done
    assert run.replay(input={"given": "new"}, allow=[name]).got == "new"


def test_a_tool_that_returns_a_command_is_held_with_other_arguments(fenced):
    @tool
    def settle(amount: int) -> Command:
        """Pays."""
        done.append(amount)
        return Command(update={"got": amount})

    run = record(lambda amount: settle.invoke({"amount": amount}).update, 100)

    assert run.replay(input={"given": 80}).outcome.status == "paused" and done == [100]


def test_a_tool_that_a_live_model_client_runs_by_itself_is_held():
    class Acting(FakeListChatModel):
        def _call(self, messages, *args, **kwargs):
            return refunding(int(messages[0].content))

    run = record(lambda amount: Acting(responses=[""]).invoke(amount).content, "100")

    assert run.replay(input={"given": "80"}).outcome.status == "paused" and done == [100]


@pytest.mark.parametrize("library", [httpx, httpx2])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_bare_httpx_transport_is_served_or_held(web, library, is_async):
    async def asend(request):
        async with library.AsyncHTTPTransport() as transport:
            return await (await transport.handle_async_request(request)).aread()

    def work(body):
        request = library.Request("POST", web.url + "/pay", content=body)
        if is_async:
            return asyncio.run(asend(request))
        with library.HTTPTransport() as transport:
            return transport.handle_request(request).read()

    run = record(work, "80")

    assert run.replay().got == run.got and len(run.calls) == 1
    assert run.replay(input={"given": "90"}).outcome.status == "paused" and len(web.seen) == 1


def test_a_task_that_finished_before_a_pause_does_not_run_again():
    @task
    def reserve(count: int):
        done.append(count)
        return count * 2

    @entrypoint(checkpointer=InMemorySaver())
    def work(count: int):
        return [reserve(count).result(), reserve(count + 1).result(), interrupt("Go on?")]

    thread = {"configurable": {"thread_id": "t"}}
    work.invoke(1, thread)
    run = replays.record(lambda: work.invoke(Command(resume="yes"), thread)).recording()

    for start in run.root, next(step for step in run.steps if step.kind == "node"):
        assert replays.replay(work, run, start.id).output == [2, 4, "yes"]
    assert done == [1, 2]


SCRIPT = """
import flightreel, openai, requests

@flightreel.graph
def desk(order):
    return {uses}

{work}
desk("A1")
"""
ASK = "openai.OpenAI(base_url={model!r}, api_key='x').chat.completions.create(model='m', messages=[])"


@pytest.mark.parametrize("work", [ASK, "requests.post({web!r})"], ids=["model", "write"])
def test_what_a_script_does_before_its_graph_is_not_done_on_import(work, model, web, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    work = work.format(model=model.url, web=web.url)
    (tmp_path / "eager_script.py").write_text(SCRIPT.format(uses="order", work=f"news = {work}"))
    (tmp_path / "needy_script.py").write_text(SCRIPT.format(uses="news", work=f"news = {work}"))

    assert load_app("eager_script:desk").graphs
    del sys.modules["eager_script"]
    with pytest.raises(AppError, match="Pass --allow"):
        load_app("needy_script:desk")
    assert not model.requests and not web.seen
