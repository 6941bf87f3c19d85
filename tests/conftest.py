import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.support.loaded_pages import act_on_loaded_pages, type_on_loaded_page
from tests.support.markers import markers_of
from tests.support.postgres import Postgres, create_database, postgres_bin
from tests.support.processes import Server
from tests.support.startup import sitecustomize

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis would also draw constants from whichever modules happen to be imported, seed or no seed.
providers._get_local_constants = lambda: providers._local_constants

_ROUGH_SECONDS = {"browser": 2, "process": 0.5, "postgres": 0.1}
# The headless shell draws pages with the same engine, and builds no window around each.
_CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # An emulated GPU is slower than none.
    "--disable-gpu",
    "--disable-software-rasterizer",
]


def pytest_addoption(parser):
    parser.addoption("--kernel", action="store_true", help="put the kernel's fence up in each test process")


def pytest_configure(config):
    """No test touches the user's data, a collector of theirs or a vendor's service."""
    home = tempfile.mkdtemp(prefix="flightreel-test-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in set(os.environ) - {"FLIGHTREEL_TEST_DB"}:
        if name.startswith(("FLIGHTREEL_", "OTEL_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    os.environ.update(
        FLIGHTREEL_STRICT="1",
        FLIGHTREEL_SPOOL=f"{home}/spool",
        XDG_DATA_HOME=f"{home}/data",
        XDG_CONFIG_HOME=f"{home}/config",
        OPENAI_AGENTS_DISABLE_TRACING="1",
        PYTHONPATH=os.path.dirname(sitecustomize.__file__),
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A folder's tests share servers, so one worker runs them all, in their order."""
    cost = Counter()
    for item in items:
        for marker in [*markers_of(item), pytest.mark.xdist_group(item.path.parent.name)]:
            item.add_marker(marker)
        if not item.get_closest_marker("slow"):
            cost[item.path.parent] += sum(_ROUGH_SECONDS.get(mark.name, 0) for mark in item.iter_markers())
    # The longest go first, so that no worker is left with one at the end.
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: (-cost[item.path.parent], item.path.parent))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("CI runs every test: a skip is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _kernel(request):
    """Its filter cannot be taken off a process, so no test may decide it for the tests that follow."""
    from flightreel.fence import closing

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("kernel"):
            closing.engage_kernel()
            assert closing.unfenced() is None
        else:
            patch.setattr(closing, "engage_kernel", lambda: None)
        yield


@pytest.fixture(scope="session")
def postgres():
    if postgres_bin() is None:
        pytest.skip("Postgres is not installed: initdb was not found")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session")
def new_test_database():
    """Makes a database on the Postgres or Citus server that FLIGHTREEL_TEST_DB names. None without it."""
    if not (admin_url := os.environ.get("FLIGHTREEL_TEST_DB")):
        yield None
        return
    from tests.support import citus

    if not citus.is_coordinator(admin_url):
        yield lambda lasting=False: create_database(admin_url)
        return
    with ExitStack() as stack:
        reused = stack.enter_context(citus.Distributed(admin_url))
        yield (
            lambda lasting=False: (
                stack.enter_context(citus.Distributed(admin_url)).url if lasting else reused.emptied()
            )
        )


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path, new_test_database):
    """An empty database. It has its tables on Citus, and in a test that also uses `migrated_url`."""
    migrated = "migrated_url" in request.fixturenames
    if request.param == "sqlite":
        if migrated:
            shutil.copy(request.getfixturevalue("_sqlite_template"), tmp_path)
        return f"sqlite:///{tmp_path}/flightreel.db"
    if new_test_database:
        return new_test_database()
    template = request.getfixturevalue("_postgres_template") if migrated else "template1"
    return request.getfixturevalue("postgres").new_database(template)


@pytest.fixture
def migrated_url(database_url):
    """A copy of a migrated database, which is quicker than migrating for each test."""
    return database_url


@pytest.fixture(scope="session")
def _sqlite_template(tmp_path_factory):
    file = tmp_path_factory.mktemp("template") / "flightreel.db"
    _migrate(f"sqlite:///{file}")
    return file


@pytest.fixture(scope="session")
def _postgres_template(postgres):
    _migrate(url := postgres.new_database())
    return url.rpartition("/")[2]


def _migrate(url):
    from flightreel_collector.collector import Collector
    from flightreel_collector.settings import Settings

    Collector(Settings(db=url)).close()


@pytest.fixture(scope="session")
def server_of(tmp_path_factory, new_test_database):
    """One collector for each folder of tests, since folders use the same names for their graphs."""

    @cache
    def start(folder):
        file = tmp_path_factory.mktemp(f"{folder}-server") / "flightreel.db"
        url = new_test_database(lasting=True) if new_test_database else f"sqlite:///{file}"
        return stack.enter_context(Server(url))

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def server(server_of, request):
    """Shared within a folder, so each test must look only at its own runs."""
    return server_of(request.path.parent.name)


@pytest.fixture(scope="module")
def browser():
    """Not kept for the session: Playwright's event loop would break `asyncio.run` in other tests."""
    program = next(filter(None, map(shutil.which, _CHROMIUMS)), None)
    if program is None:
        pytest.skip("Chromium is not installed: chromium was not found on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        act_on_loaded_pages(patch)
        launched = playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test on a console error. A test that expects one clears `page.errors`."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    opened = context.new_page()
    type_on_loaded_page(opened)
    opened.errors = []
    opened.on("console", lambda message: message.type == "error" and opened.errors.append(message.text))
    opened.on("pageerror", lambda error: opened.errors.append(str(error)))
    yield opened
    errors = list(opened.errors)
    context.close()
    assert not errors
