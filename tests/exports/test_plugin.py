import os
import subprocess
import sys

# What pytest does by itself for an installed plugin's package.
CONFTEST = "import pytest; pytest.register_assert_rewrite('flightreel.schema.mermaid')"
TEST = """
from importlib.machinery import SourceFileLoader

def test_loader():
    from flightreel.schema import mermaid
    assert type(mermaid.__loader__) is SourceFileLoader
"""


def test_pytest_does_not_compile_our_modules_anew(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_loader.py").write_text(TEST)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "flightreel.testing.plugin"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
