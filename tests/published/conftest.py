import fcntl
import hashlib
import shutil
import sys
from pathlib import Path

import pytest

from tests.published.world import World
from tests.support.processes import ROOT, python

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


@pytest.fixture(scope="session")
def second_python():
    """The Python of an environment with requirements.txt and this checkout. It is kept between runs."""
    inputs = [REQUIREMENTS.read_bytes(), (ROOT / "pyproject.toml").read_bytes(), bytes(ROOT)]
    wanted = hashlib.sha256(b"".join(inputs)).hexdigest()
    folder = Path(sys.prefix, "published")
    executable, stamp = folder / "bin/python", folder / "installed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not executable.exists():
            python("-m", "uv", "venv", "--clear", "--python", sys.executable, folder, check=True)
        if not stamp.exists() or stamp.read_text() != wanted:
            packages = "-r", REQUIREMENTS, "-e", ROOT
            python("-m", "uv", "pip", "install", "--python", executable, *packages, check=True, timeout=600)
            stamp.write_text(wanted)
    return executable


@pytest.fixture(scope="module")
def world(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published") / "apps"
    shutil.copytree(Path(__file__).with_name("apps"), folder)
    with World(server, folder) as opened:
        yield opened


@pytest.fixture(autouse=True)
def _no_effects_yet(world):
    world.effects()
