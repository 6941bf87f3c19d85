"""flightreel as a user gets it: built, and installed outside the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

pytestmark = pytest.mark.install

APPLICATION = """
import flightreel

flightreel.init(service="installed")

@flightreel.node
def double(x: int) -> int:
    return 2 * x

@flightreel.graph
def twice(x: int) -> int:
    print(flightreel.run_id())
    return double(double(x))

if __name__ == "__main__":
    twice(1)
"""


def run(*command, cwd=ROOT, env=None):
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    source = f"flightreel @ git+{ROOT.as_uri()}"
    if request.param == "wheel":
        uv("build", "--out-dir", tmp_path / "dist")  # from the sdist, so this checks both
        [source] = (tmp_path / "dist").glob("*.whl")
    elif not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", source)
    return tmp_path / "venv"


def test_the_bare_install_is_light_and_records_and_replays(installed, server, tmp_path):
    packages = {
        package["name"] for package in json.loads(uv("pip", "list", "--python", installed, "--format=json"))
    }
    assert not packages & {"fastapi", "uvicorn", "sqlalchemy", "grpcio", "langgraph", "langchain-core"}
    assert sum(file.stat().st_size for file in (installed / "lib").rglob("*") if file.is_file()) < 25_000_000
    assert list(installed.glob("lib/*/site-packages/flightreel_web/static/vendor/**/htmx*.js"))

    (tmp_path / "app.py").write_text(APPLICATION)
    here = {"cwd": tmp_path, "env": server.env}
    run_id = run(installed / "bin/python", "app.py", **here).strip()
    flightreel = installed / "bin/flightreel"
    replay = run(
        flightreel, "replay", run_id, "--from=double#2", "--set=x=10", "--app=app.py", "--json", **here
    )
    assert json.loads(replay)["output"] == 20

    refused = subprocess.run([flightreel, "serve"], capture_output=True, text=True)
    assert refused.returncode == 2
    assert "[server]" in refused.stderr


@pytest.mark.parametrize("release", ["3.11", "3.14"])
@pytest.mark.parametrize(
    "platform",
    ["x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-pc-windows-msvc", "aarch64-unknown-linux-gnu"],
)
def test_the_sdk_and_the_server_install_without_a_compiler(platform, release):
    target = f"--python-platform={platform}", f"--python-version={release}", "--only-binary=:all:"
    resolved = uv("pip", "compile", "pyproject.toml", "--extra=server", *target)

    assert "\norjson==" in resolved and "\nfastapi==" in resolved
    assert ("\nuvloop==" in resolved) is ("windows" not in platform)
