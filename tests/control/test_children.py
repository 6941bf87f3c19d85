import pytest

from flightreel.runner.child import ChildConfig, Loaded
from flightreel.runner.children import Child
from tests.support.waiting import free_port

DIE_AS_A_CHILD = "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv: os._exit(1)\n"


@pytest.mark.timeout(40)
def test_a_child_that_dies_before_it_has_read_its_brief_does_not_hang_the_runner(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(DIE_AS_A_CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    more_than_a_pipe_holds = Loaded(libraries=[f"library.module_{number}" for number in range(50_000)])
    child = Child(
        "spawn", ChildConfig(["app"], f"http://127.0.0.1:{free_port()}", None), more_than_a_pipe_holds, []
    )
    child.wait_until_loaded("app")
    child.process.join()
    assert "ended the process" in child.loaded.error
