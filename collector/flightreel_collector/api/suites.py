"""Suites: named sets of runs, kept from retention."""

from fastapi import APIRouter

from flightreel.schema.runs import Page
from flightreel.schema.suites import NewSuite, Suite, SuiteRuns
from flightreel_collector.api import PREFIX, CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import suites

router = APIRouter(prefix=PREFIX, tags=["suites"])


@router.get("/suites")
def list_suites(collector: CollectorDep, who: Viewer, run: str | None = None) -> Page[Suite]:
    """With `run`, those that hold it."""
    return suites.list_suites(collector, run)


@router.post("/suites")
def create_suite(collector: CollectorDep, who: Developer, suite: NewSuite) -> Suite:
    """If there is one of that name already, the runs are added to it."""
    return suites.add(collector, who, suite)


@router.get("/suites/{name}")
def get_suite(collector: CollectorDep, who: Viewer, name: str) -> Suite:
    return suites.get_suite(collector, name)


@router.delete("/suites/{name}", status_code=204)
def delete_suite(collector: CollectorDep, who: Developer, name: str) -> None:
    """Its runs stay, until retention takes them."""
    suites.delete_suite(collector, who, name)


@router.post("/suites/{name}/runs")
def add_to_suite(collector: CollectorDep, who: Developer, name: str, runs: SuiteRuns) -> Suite:
    return suites.add(collector, who, NewSuite(name=name, **dict(runs)))


@router.delete("/suites/{name}/runs/{run}")
def remove_from_suite(collector: CollectorDep, who: Developer, name: str, run: str) -> Suite:
    return suites.remove(collector, who, name, run)
