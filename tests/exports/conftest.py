import pytest

from tests.exports.project import Project, echo
from tests.support.model_server import ModelServer

NOTE = 'late """\n\'\'\'); open("escaped", "w") # \\ \u202e \r<b>'


@pytest.fixture(scope="session")
def story(server_of, tmp_path_factory):
    """A wrong refund of 100, and a replay on the fixed code that refunds 80."""
    with ModelServer(echo) as model:
        project = Project(server_of("exports"), model, tmp_path_factory.mktemp("refunds"))
        project.original = project.record(100, NOTE)
        project.good = project.replay(project.original, "quote", "--stub", 'refund="ok"')
        yield project
