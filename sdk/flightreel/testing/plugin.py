"""The pytest plugin. It imports nothing of flightreel's until a test asks for its fixture."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from flightreel.testing.result import Replayed


class _AsInstalled:
    """Keeps pytest from compiling our modules anew, as it does with the whole package of a plugin."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("flightreel.") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("flightreel").addoption(
        "--flightreel-refresh",
        action="store_true",
        help="Rewrite the recordings of exported tests. Changed model calls and reads run live.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    finder: Any = _AsInstalled()
    sys.meta_path.insert(0, finder)

    def remove() -> None:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)

    early_config.add_cleanup(remove)


@pytest.fixture
def flightreel_replay(request: pytest.FixtureRequest) -> Callable[..., Replayed]:
    """Repeats an exported replay offline: `flightreel_replay("test_fix.json", app="agent.py")`."""
    from flightreel.core import heap

    with heap.importing():
        from flightreel.core.errors import AppError
        from flightreel.runfiles import BadFile
        from flightreel.testing.case import Case
        from flightreel.testing.result import differences
        from flightreel.testing.running import TestFailed, run_case

    if not request.config.pluginmanager.has_plugin(_Aftermath.__name__):
        request.config.pluginmanager.register(_Aftermath(), _Aftermath.__name__)

    def replay(recording: str, *, app: str, stubs: Mapping[str, Any] | None = None) -> Replayed:
        __tracebackhide__ = True
        path = request.path.parent / recording
        refresh_into = path if request.config.getoption("flightreel_refresh") else None
        try:
            case = Case.read(path)
            replayed = run_case(case, app, request.path.parent, stubs, refresh_into)
        except (AppError, BadFile, TestFailed) as error:
            text, cause = str(error), error.__cause__
        else:
            if changed := differences(replayed, case.facts):
                request.node.add_report_section("call", "replay", "\n".join(changed))
            return replayed
        raise AssertionError(text) from cause

    return replay


class _Aftermath:
    """An application that an exported test imported has not begun to record. Other tests may expect it to."""

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        from flightreel.fence import closing

        if unfenced := closing.unfenced():
            terminalreporter.write_line(f"flightreel: {unfenced}", yellow=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        from flightreel import bootstrap

        if "flightreel_replay" not in getattr(item, "fixturenames", ()):
            bootstrap.resume_recording()
