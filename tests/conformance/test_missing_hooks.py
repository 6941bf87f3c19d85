"""A library that lacks something we rely on: the application is unharmed, and a replay is refused."""

import ast
import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from flightreel import integrations
from flightreel.core.errors import Refused
from flightreel.integrations import registry
from flightreel.integrations.builtin import NEWEST_TESTED
from tests.conformance.unhooking import declared
from tests.support.processes import ROOT, python

SAFE = {"said": "Done: paid 100", "refunds": [100], "endings": ["refused", "refused"]}


def trial(*arguments):
    done = python("-m", "tests.conformance.unhooking", *arguments, check=True, timeout=2400)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.timeout(2500)
def test_without_any_one_declared_name():
    seen = trial()

    assert {"Pregel._defaults", "PregelLoop.tasks", "Agent._instructions", "SMTP.sendmail"} <= seen.keys()
    errors = {name: result.pop("error", None) or "" for name, result in seen.items()}
    assert {name: result for name, result in seen.items() if result != SAFE} == {}
    assert {name: error for name, error in errors.items() if name.rpartition(".")[2] not in error} == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("packages", "name", "builder", "distribution"),
    [
        ("httpx httpx2", "_send_single_request", "plain", "httpx2"),
        ("pydantic_ai", "_raw_execute", "pydantic_ai", "pydantic-ai-slim"),
        ("langgraph", "amatch_cached_writes", "langgraph", "langgraph"),
        ("agents", "_prepare_turn_input_items", "openai_agents", "openai-agents"),
    ],
)
def test_a_release_that_renames_a_private_name(packages, name, builder, distribution):
    result = trial(packages, name, builder)

    error = result.pop("error", "")
    assert result == SAFE
    assert f"{distribution} {version(distribution)}" in error and name in error and "It works with" in error


@pytest.mark.parametrize("library", ["langgraph", "langchain", "openai_agents", "pydantic_ai"])
def test_each_private_name_that_an_integration_reads_is_declared(library):
    folder = Path(integrations.__file__).parent / library
    nodes = [node for file in folder.glob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if ast.unparse(node.value) == "self"}
    read = {node.attr for node in attributes if node.attr[0] == "_" != node.attr[1]} - ours
    known = {name for each in registry.known() if each.name == library for _, name in declared(each)}

    python_own = {"_asdict", "_getframe", "_replace"}
    checked_where_used = {
        "_PreparedAgentRun",
        "_delta_channels_forced_snapshot",
        "_ExecutionRuntime",
        "_ReadRuntime",
    }
    assert read - known - python_own - checked_where_used == set()


def test_the_releases_that_a_refusal_names_are_those_that_the_suite_pins():
    files = [ROOT / "constraints.txt", *Path(__file__).parent.glob("frameworks/*/newest.txt")]
    pins = {re.sub(r"\[.*\]", "", pin) for file in files for pin in file.read_text().split()}

    assert {f"{name}=={release}" for name, release in NEWEST_TESTED.items()} <= pins


def test_a_framework_that_is_too_old_is_left_alone_though_it_has_every_name(monkeypatch):
    (integration,) = [each for each in registry.known() if each.library == "pydantic_ai"]
    monkeypatch.setattr(registry, "_failures", {})
    monkeypatch.setattr(registry.releases, "installed", lambda _: "2.2.1")
    registry.resolve(integration.hooks)

    registry._on_import(integration, integration.hooks)

    with pytest.raises(Refused, match=r"pydantic-ai-slim 2\.2\.1\. It works with .*too old"):
        registry.require_hooks()


def test_libraries_that_are_imported_later_are_hooked_and_absent_ones_cause_no_warning():
    script = """
import logging, sys
logging.basicConfig()
sys.modules.update(langgraph=None, agents=None, pydantic_ai=None)
from flightreel.bootstrap import prepare_replay_process
from flightreel.integrations import registry
prepare_replay_process()

import httpx, requests, smtplib, urllib.request
from langchain_core.tools import BaseTool, tool

for hooked in (
    httpx.Client._send_single_request, requests.adapters.HTTPAdapter.send, smtplib.SMTP.sendmail,
    urllib.request.AbstractHTTPHandler.do_open, BaseTool.run,
):
    assert hasattr(hooked, "_flightreel_wraps"), hooked
registry.require_hooks()
"""
    assert python("-c", script, check=True).stderr == ""
