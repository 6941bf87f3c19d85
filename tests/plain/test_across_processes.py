import json

from tests.support.processes import cli, python

SCRIPT = """
from dataclasses import dataclass
import flightreel

@dataclass
class Order:
    paid: int
    used: int

@flightreel.tool
def pay(amount: int) -> str:
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    return "paid"

class Refunds:
    def __init__(self, fee):
        self.fee = fee

    @flightreel.node
    def load(self) -> Order:
        return Order(paid=100, used=15)

    @flightreel.node
    def quote(self, order: Order) -> int:
        return order.paid - self.fee

    @flightreel.graph
    def run(self):
        print(flightreel.run_id())
        amount = self.quote(self.load())
        return {"amount": amount, "receipt": pay(amount)}

if __name__ == "__main__":
    flightreel.init()
    Refunds(fee=5).run()
    assert flightreel.flush(60)
"""


def test_a_script_is_recorded_and_its_fix_is_replayed_in_another_process(server, tmp_path):
    script = tmp_path / "refunds.py"
    script.write_text(SCRIPT)
    run_id = python(script, env=server.env, cwd=tmp_path, check=True).stdout.strip()
    script.write_text(SCRIPT.replace("order.paid - self.fee", "order.paid - order.used - self.fee"))

    arguments = (
        "replay",
        run_id,
        "--from",
        "quote",
        "--app",
        "refunds.py",
        "--stub",
        'pay="stubbed"',
        "--json",
    )
    done = cli(*arguments, env=server.env, cwd=tmp_path, check=True)

    assert json.loads(done.stdout)["output"] == {"amount": 80, "receipt": "stubbed"}
    assert (tmp_path / "ledger").read_text() == "95\n"
