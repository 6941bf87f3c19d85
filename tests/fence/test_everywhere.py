"""The fence holds wherever a replay runs, and each result shows what it did."""

import asyncio
import json
import os
import shutil
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import Client

from flightreel.client import Client as ApiClient
from flightreel.mcp_server.tools import build_server
from tests.exports.project import QUIET_PYTEST
from tests.support.processes import Runner, cli, python
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux stops native code")

STOPPED = "file ledger.txt was stopped"
FLIGHTREEL = "import runpy; runpy.run_module('flightreel', run_name='__main__')"
# Every capability is given up, for good. Root is then as unprivileged as anyone who owns its files.
WITHOUT_PRIVILEGE = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
for capability in range(64):
    libc.prctl(24, capability, 0, 0, 0)
os.execv(sys.executable, [sys.executable, "-m", "flightreel", *sys.argv[1:]])
"""
# As a container does that forbids `seccomp`. It also hides a supervisor that an earlier test has started.
WITHOUT_SECCOMP = """
import ctypes, os, struct, sys
from flightreel.fence.kernel.syscalls import ATTACH, MACHINES
load, equal, refuse, allow = (0x20, 0, 0), 0x15, (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)
seccomp = MACHINES[os.uname().machine][1]
code = [(*load, 0), (equal, 2, 0, seccomp), (*load, 16), (equal, 0, 1, ATTACH % 2**32)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in [*code, refuse, allow]))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 6, ctypes.addressof(code))) == 0
os.execv(sys.executable, [sys.executable, "-m", "flightreel", *sys.argv[1:]])
"""


class Books:
    def __init__(self, server, folder):
        self.server, self.folder, self.name = server, folder, uuid.uuid4().hex
        shutil.copy(Path(__file__).with_name("books.py"), folder)
        for name in ("cache", "temporary"):
            (folder / name).mkdir()
        places = {"XDG_CACHE_HOME": str(folder / "cache"), "TMPDIR": str(folder / "temporary")}
        self.env = server.env | places | {"GRAPH": self.name}
        python("books.py", "A1", "A1", cwd=folder, env=self.env, check=True)
        runs = until(lambda: len(found := server.get("/runs", name=self.name)["items"]) == 2 and found)
        self.run = runs[0]["id"]

    def real(self):
        return {path.name: path.read_text() for path in self.folder.glob("[!.]*.*") if path.suffix != ".py"}

    def here(self, *options, launcher=FLIGHTREEL, **env):
        arguments = ("replay", self.run, "--from", "book", "--app", "books.py", *options)
        return python("-c", launcher, *arguments, cwd=self.folder, env=self.env | env)

    def on_runner(self, how, **options):
        request = {"run_id": self.run, "step_id": "book", "input": {"order": "B2", "how": how}, **options}
        replay_id = self.server.post("/replays", request | {"attended": False})["id"]
        return until(lambda: (now := self.server.get(f"/replays/{replay_id}", wait=5))["ended_at"] and now)


@pytest.fixture(scope="module")
def recorded(server, tmp_path_factory):
    return Books(server, tmp_path_factory.mktemp("books"))


@pytest.fixture
def books(recorded):
    """No test changes a real file without removing it again."""
    before = recorded.real()
    yield recorded
    assert recorded.real() == before


@pytest.fixture(scope="module")
def runner(recorded):
    with Runner(recorded.server, "books.py", cwd=recorded.folder, env=recorded.env) as running:
        yield running


@pytest.mark.parametrize("how", ["native", "insistent", "beside a thread", "beside a task"])
def test_on_a_runner_native_code_is_stopped(books, runner, how):
    replay = books.on_runner(how, allow=["wait_in_*"])

    assert (replay["status"], replay["paused_for"], replay["unfenced"]) == ("paused", "held", None)
    assert "Pass --allow 'file ledger.txt'" in replay["advice"]


def test_allow_lets_it_through_and_reaches_a_file_opened_at_import(books, runner):
    journal = (books.folder / "journal.txt").read_text()

    replay = books.on_runner("native", allow=["file ledger.txt", "file journal.txt"])

    assert replay["status"] == "ok"
    assert (books.real()["ledger.txt"], books.real()["journal.txt"]) == ("B2\n", journal + "B2\n")
    (books.folder / "ledger.txt").unlink()
    (books.folder / "journal.txt").write_text(journal)


def test_native_temporary_files_caches_and_logs_cause_no_question(books, runner):
    replay = books.on_runner("harmless")

    assert (replay["status"], replay["output"], replay["caveats"]) == ("ok", [True] * 4, [])


def test_the_api_the_page_and_mcp_show_the_files(books, runner, page):
    replay = books.on_runner("python")
    page.goto(f"{books.server.url}/replays/{replay['id']}")

    async def over_mcp(how):
        async with Client(build_server(ApiClient(books.server.url, None), None)) as client:
            edits = {"order": "B2", "how": how}
            return (
                (await client.call_tool("replay", {"run": books.run, "step": "book", "edits": edits}))
                .content[0]
                .text
            )

    listed = [(file["path"], file["change"], file["content"]) for file in replay["files"]]
    assert listed == [("journal.txt", "appended", "B2\n")]
    assert page.inner_text("#files li").split() == ["appended", "journal.txt", "3", "Bytes", "B2"]
    with ThreadPoolExecutor() as pool:  # the browser's loop is running in this thread
        python_text, native_text = pool.map(lambda how: asyncio.run(over_mcp(how)), ["python", "native"])
    assert "journal.txt: appended, 3 bytes\n    | B2" in python_text
    assert STOPPED in native_text


@pytest.mark.parametrize(("env", "status"), [({}, "ok"), ({"NATIVE": "1"}, "paused")])
def test_each_replay_of_a_batch_is_fenced_and_has_its_own_scratch(books, env, status):
    arguments = ("try", "book", "--app", "books.py", "--json", "--name", books.name, "--parallel", 1)

    batch = json.loads(cli(*arguments, cwd=books.folder, env=books.env | env).stdout)

    replays = [books.server.get(f"/replays/{item['replay_id']}") for item in batch["items"]]
    assert [replay["status"] for replay in replays] == [status] * 2
    assert env or [replay["output"] for replay in replays] == [3, 3]


def test_it_takes_no_privilege(books):
    done = books.here(launcher=WITHOUT_PRIVILEGE, NATIVE="1")

    assert (done.returncode, STOPPED in done.stderr) == (1, True), done.stderr
    assert "journal.txt: appended, 3 bytes\n    | A1" in done.stdout


def test_without_the_kernel_the_result_and_the_runner_say_so(books):
    done = books.here(launcher=WITHOUT_SECCOMP)
    runner = python("-c", WITHOUT_SECCOMP, "runner", "missing.py", cwd=books.folder, env=books.env)

    said = "Native code is not fenced, because the kernel or the container refuses a seccomp filter"
    assert said in done.stdout and "journal.txt: appended" in done.stdout, done.stderr
    assert said in runner.stderr


def test_an_exported_test_is_fenced_and_the_tests_after_it_are_not(books):
    fixed = json.loads(books.here("--json").stdout)["run_id"]
    cli("export", fixed, "--pytest", "--app", "books.py", "-o", "tests", cwd=books.folder, env=books.env)
    (books.folder / "tests/test_zz.py").write_text(
        "import os\n\n"
        "def test_other(tmp_path):\n"
        "    import books\n"
        "    assert books.natively(tmp_path / 'one', '1') and not os.system(f'echo 2 >> {tmp_path}/one')\n"
        "    assert (tmp_path / 'one').read_text() == '12\\n'\n"
        "    print('later', file=books.journal, flush=True)\n"
        "    assert open('journal.txt').read() == 'later\\n'\n"
    )
    journal = books.folder / "journal.txt"
    kept = journal.read_text()
    journal.unlink()  # so that it is the import that creates it

    env = books.env | QUIET_PYTEST | {"NATIVE": "1"}
    done = python("-m", "pytest", "-q", "tests", cwd=books.folder, env=env)
    journal.write_text(kept)

    assert STOPPED in done.stdout and "1 failed, 1 passed" in done.stdout, done.stdout


def test_no_scratch_folder_outlives_its_runner(books, runner):
    books.on_runner("python")
    runner.stop()

    until(lambda: not [name for name in os.listdir(books.folder / "temporary") if "scratch" in name])
