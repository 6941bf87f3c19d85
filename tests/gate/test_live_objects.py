"""The gate's processes set aside what the import made, and a replay must still find it."""

from tests.gate.repository import Repository, verdicts
from tests.support.model_server import ModelServer
from tests.support.processes import python

CLERK = """
import os
import threading

import flightreel

flightreel.init(service=os.environ["SERVICE"])


@flightreel.node
def add_tax(amount):
    return amount + 2


@flightreel.graph
def taxes(amount):
    return add_tax(amount)


@flightreel.tool
def total(amount):
    return taxes(amount)


class Clerk:
    def __init__(self, lock):
        self.lock = lock

    @flightreel.graph
    def serve(self, amount):
        with self.lock:
            return total(amount)


clerks = [Clerk(threading.Lock())]

if __name__ == "__main__":
    for amount in (10, 20):
        clerks[0].serve(amount)
    assert flightreel.flush(60)
"""


def test_the_only_instance_of_a_class_and_a_graph_inside_a_tool_are_found(server, tmp_path):
    with ModelServer(lambda request: "") as model:
        repo = Repository(server, model, tmp_path)
        (repo.root / "clerk.py").write_text(CLERK)
        python("-B", "clerk.py", cwd=repo.root, env=repo.env, check=True)
        repo.edit("amount + 2", "amount + 3", "clerk.py")

        assert verdicts(repo.gate("--app", "clerk.py")) == {"changed": 2}
