import socket
from dataclasses import dataclass

import pymysql
import pytest

from flightreel.integrations import registry
from tests.data import programs
from tests.support.mariadb import MariaDB


@pytest.fixture(scope="session", autouse=True)
def _installed():
    registry.install_for_replay()


@pytest.fixture(scope="session")
def mariadb():
    server = MariaDB()
    with pymysql.connect(host="127.0.0.1", port=server.port, user="root") as connection:
        connection.query("CREATE DATABASE shop")
    yield server
    server.close()


@pytest.fixture(scope="session")
def postgres_url(postgres):
    return postgres.new_database()


@dataclass
class Shop:
    """A database with three items, and an address of the same kind at which there is none."""

    system: str
    place: object
    nowhere: object

    def ask(self, *statements):
        return programs.ask(self.system, self.place, *statements)

    def prices(self):
        return {name: price and float(price) for name, price in self.ask("SELECT name, price FROM items")}


@pytest.fixture
def shop_of(request, tmp_path):
    def make(name):
        system = name.replace("+", "_").partition("_")[0]
        port = unanswered.getsockname()[1]
        if system == "postgresql":
            places = request.getfixturevalue("postgres_url"), f"postgresql://nobody@127.0.0.1:{port}/none"
        elif system == "mysql":
            places = request.getfixturevalue("mariadb").port, port
        else:
            places = str(tmp_path / "shop.db"), str(tmp_path / "missing" / "shop.db")
        programs.stock(system, places[0])
        return Shop(system, *places)

    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield make
