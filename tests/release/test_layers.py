"""The rules of docs/architecture.md that import-linter cannot state without a list to keep up."""

import re
from graphlib import TopologicalSorter
from itertools import pairwise

import grimp
import pytest

from flightreel.integrations.builtin import BUILTIN
from tests.support.processes import ROOT

PACKAGES = "flightreel", "flightreel_collector", "flightreel_web"
INTEGRATIONS = "flightreel.integrations"
FRAMEWORKS = [each for each in BUILTIN if each.replayer or each.name == "langchain"]


@pytest.fixture(scope="module")
def imports():
    """By module, what it imports, also inside a function."""
    graph = grimp.build_graph(
        *PACKAGES, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_no_modules_import_each_other_in_a_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)  # a circle raises


def test_no_framework_s_integration_imports_another_s(imports):
    folders = {f"{INTEGRATIONS}.{(each.replayer or each.hooks).split('.')[1]}" for each in FRAMEWORKS}
    strangers = [
        (module, imported)
        for folder in folders
        for module in imports
        if within(module, INTEGRATIONS) and not within(module, folder)
        for imported in imports[module]
        if within(imported, folder)
        # The layer for replaying from the top gives frameworks the rules of plain functions.
        and not (within(module, f"{INTEGRATIONS}.from_top") and folder == f"{INTEGRATIONS}.plain")
    ]

    # What `as_tool` returns is LangChain's kind of tool wherever that is installed.
    assert strangers == [(f"{INTEGRATIONS}.as_tool", f"{INTEGRATIONS}.langgraph.tool")]


def test_only_integrations_and_the_demo_import_a_framework(imports):
    libraries = {each.library.partition(".")[0] for each in FRAMEWORKS} - {"flightreel", "google"}
    importers = [module for module in imports if imports[module] & libraries]

    assert importers
    assert [m for m in importers if not (within(m, INTEGRATIONS) or within(m, "flightreel_web.demo"))] == []


def test_the_way_of_a_replay_can_be_followed_by_imports(imports):
    def module(short):
        ending = "." + short.replace("/", ".")
        return min((name for name in imports if name.endswith(ending)), key=len)

    rows = re.findall(r"^\| \d \| (`.*?`) \|", (ROOT / "docs/architecture.md").read_text(), re.M)

    assert len(rows) >= 7
    for row in rows:
        for importer, imported in pairwise(map(module, re.findall("`(.*?)`", row))):
            assert imported in imports[importer], row
