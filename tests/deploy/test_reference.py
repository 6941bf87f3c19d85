"""The manual and the deployment files name what the code has."""

import inspect
import re

import flightreel
from flightreel_collector.api.metrics import metrics
from flightreel_collector.collector import Collector
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.settings import Settings
from flightreel_web.commands import serve
from tests.deploy.site import table
from tests.support.processes import ROOT

BETWEEN_OUR_PROCESSES = {"FLIGHTREEL_PRELOAD", "FLIGHTREEL_WORKER_SETTINGS"}


def variables(*paths):
    return {name for path in paths for name in re.findall(r"FLIGHTREEL_[A-Z_]*[A-Z]\b", path.read_text())}


def test_every_argument_of_init_is_listed():
    listed = {row[0] for row in table("configuration", "`flightreel.init()`")}
    assert listed == set(inspect.signature(flightreel.init).parameters)


def test_every_option_of_serve_is_listed_with_its_variable_and_default():
    rows = {row[0]: row for row in table("configuration", "`flightreel serve`")}
    assert {name: row[1] or None for name, row in rows.items()} == {
        option.opts[0]: option.envvar for option in serve.params
    }
    defaults = {
        option.opts[0]: str(option.default) for option in serve.params if type(option.default) in (str, int)
    }
    assert defaults == {name: rows[name][2] for name in defaults}


def test_every_variable_is_listed():
    sources = [path for part in ("sdk", "collector", "web") for path in (ROOT / part).rglob("*.py")]
    of_the_sdk = re.findall(
        r'_(?:variable|number)\("(\w+)"', (ROOT / "sdk/flightreel/core/settings.py").read_text()
    )
    read = {f"FLIGHTREEL_{name}" for name in of_the_sdk} | {option.envvar for option in serve.params}
    # A comment explains why FLIGHTREEL_PORT is not read.
    read = (read | variables(*sources)) - BETWEEN_OUR_PROCESSES - {None, "FLIGHTREEL_PORT"}
    assert variables(ROOT / "docs/configuration.md") == read


def test_the_deployment_files_set_only_variables_that_the_server_reads():
    files = [ROOT / "docker-compose.yml", *filter(lambda path: path.is_file(), (ROOT / "deploy").rglob("*"))]
    assert variables(*files) - {option.envvar for option in serve.params} == {"FLIGHTREEL_PUBLISH"}


def test_every_metric_is_listed(tmp_path):
    with Collector(Settings(db=f"sqlite:///{tmp_path}/a.db")) as collector:
        served = re.findall(r"^# TYPE (\w+)", metrics(collector, LOCAL_USER).body.decode(), re.M)
    listed = {name for row in table("deployment", "Metrics") for name in re.findall(r"\w+", row[0])}
    assert listed == {name for name in served if not name.endswith("_created")}
