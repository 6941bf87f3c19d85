"""Other Python environments, for libraries that cannot share the suite's. They are kept between runs."""

import fcntl
import hashlib
import sys
from pathlib import Path

from tests.support.processes import ROOT, python


def python_with(name, requirements):
    """The Python of the environment `name`, which has a requirements file and this checkout."""
    inputs = [requirements.read_bytes(), (ROOT / "pyproject.toml").read_bytes(), bytes(ROOT)]
    wanted = hashlib.sha256(b"".join(inputs)).hexdigest()
    folder = Path(sys.prefix, name)
    executable, stamp = folder / "bin/python", folder / "installed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not executable.exists():
            python("-m", "uv", "venv", "--clear", "--python", sys.executable, folder, check=True)
        if not stamp.exists() or stamp.read_text() != wanted:
            packages = "-r", requirements, "-e", ROOT
            python("-m", "uv", "pip", "install", "--python", executable, *packages, check=True, timeout=900)
            stamp.write_text(wanted)
    return executable
