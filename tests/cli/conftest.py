import re
import uuid
from pathlib import Path

import pytest

from tests.support.processes import cli, python

HERE = Path(__file__).parent


class Shop:
    def __init__(self, server, folder):
        self.server = server
        self.ledger = folder / "ledger"
        self.tag = uuid.uuid4().hex
        self.env = server.env | {"LEDGER": str(self.ledger), "TAG": self.tag}

    def record(self, paid, note="late"):
        done = python("shop.py", paid, note, cwd=HERE, env=self.env)
        return re.search("[0-9a-f]{32}", done.stderr)[0]

    def cli(self, *arguments, input="", **env):
        return cli(*arguments, cwd=HERE, env=self.env | env, input=input)

    @property
    def refunded(self):
        return self.ledger.read_text().split()


@pytest.fixture
def shop(server, tmp_path):
    return Shop(server, tmp_path)
