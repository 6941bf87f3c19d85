"""Every way of starting a replay refuses it beside a library that cannot be hooked."""

import pytest

from tests.exports.project import Project, echo
from tests.support.model_server import ModelServer
from tests.support.processes import Runner

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("moment", ["import", "step"])
def test_each_route_names_the_library_and_uses_none_of_it(server, tmp_path, moment):
    (tmp_path / "release").mkdir()
    (tmp_path / "release/aiohttp.py").write_text("import os\ndef pay(): os.write(2, b'PAID')")
    with ModelServer(echo) as model:
        project = Project(server, model, tmp_path, "unhookable.py")
        run, broken = project.record(), {"BROKEN": moment}
        project.export(project.replay(run, "work"))
        here = project.cli("replay", run, "--from=work", "--app", project.app, env=broken)
        batch = project.cli("try", "work", "--service", project.tag, "--app", project.app, env=broken)
        test = project.pytest("tests", env=broken)
        if moment == "import":  # a runner that could replay nothing does not start
            remote = project.cli("runner", project.app, env=broken)
        else:
            with Runner(server, project.app, cwd=tmp_path, env=project.env | broken) as runner:
                remote = project.cli("replay", run, "--from=work")
            assert "PAID" not in runner.log

    for done in here, batch, test, remote:
        said = " ".join((done.stdout + done.stderr).split())
        assert done.returncode and "PAID" not in said, said
        assert "cannot hook aiohttp" in said and "works with aiohttp>=" in said, said
