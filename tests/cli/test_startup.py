"""What an application does by itself, as it is imported, between replays and at exit, is never repeated."""

import textwrap
import uuid

import pytest

from tests.support.processes import Runner, cli, python
from tests.support.waiting import until

HEAD = """
import atexit, os, subprocess
import flightreel

def act(what):
    subprocess.run(["sh", "-c", f"echo {what} >> acts"])

@flightreel.tool
def lookup(x):
    act("lookup")
    return x

@flightreel.node
def price(x):
    return lookup(x) + FEE

@flightreel.graph(name=NAME)
def shop(x):
    return price(x)
"""


class Script:
    def __init__(self, server, folder, tail):
        self.server, self.folder, self.name = server, folder, uuid.uuid4().hex
        (folder / "app.py").write_text(f"NAME, FEE = {self.name!r}, 1\n{HEAD}{textwrap.dedent(tail)}")
        python("app.py", cwd=folder, env=server.env, input="7\n", check=True)
        self.run_id = until(lambda: server.get("/runs", name=self.name, status="ok")["items"])[0]["id"]
        (folder / "acts").write_text("")

    def replay(self, *options):
        return cli("replay", self.run_id, "--from", "price", *options, cwd=self.folder, env=self.server.env)

    @property
    def acts(self):
        return (self.folder / "acts").read_text().split()


@pytest.fixture
def script(server, tmp_path):
    return lambda tail: Script(server, tmp_path, tail)


@pytest.mark.parametrize("argument", ["7", "int(input())"])
def test_a_script_without_a_main_guard_is_imported_up_to_its_work(script, argument):
    app = script(f"""
        flightreel.init()
        from flightreel.fence import passing
        with open("result", "a") as out:
            out.write(str(shop({argument})))
        with passing():
            open("result", "a").write(" done")
        FEE = 1
        """)

    done = app.replay("--app", "app.py")

    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "Reproduced: no differences."), done.stderr
    assert (app.acts, (app.folder / "result").read_text()) == ([], "8 done")


def test_an_init_in_the_main_guard_counts(script):
    app = script("""
        if __name__ == "__main__":
            flightreel.init(
                read_only=["lookup", "subprocess sh"],
                redact=["pin"],
                endpoint=os.environ["FLIGHTREEL_ENDPOINT"],
            )
            shop(7)
        """)

    done = app.replay("--app", "app.py", "--set", "x=9")

    assert done.returncode == 0 and "today's data: lookup" in done.stdout, done.stderr


def test_a_replay_that_would_lack_the_applications_masking_is_refused(script):
    app = script("""
        def main():
            fields = ["pin"]
            flightreel.init(redact=fields)
            shop(7)

        if __name__ == "__main__":
            main()
        """)

    done = app.replay("--app", "app.py")

    assert done.returncode == 2 and "init(redact=…), but importing app.py does not call" in done.stderr


def test_the_guard_stands_before_and_after_the_replay(script, server):
    app = script("""
        flightreel.init()
        atexit.register(act, "exit")

        def build():
            try:
                act("factory")
            except BaseException:
                pass
            return shop

        if __name__ == "__main__":
            shop(7)
        """)

    here = app.replay("--app", "app.py")
    with Runner(server, "app:build", cwd=app.folder):
        there = app.replay()

    assert (here.returncode, there.returncode, app.acts) == (0, 0, [])
    assert "subprocess sh was held" in here.stderr
