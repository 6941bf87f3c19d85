from concurrent.futures import ThreadPoolExecutor

from flightreel_collector.collector import Collector
from flightreel_collector.debugger import retention
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from tests.storage.spans import Trace, found, send
from tests.support.pgbouncer import pooled_database


def test_storing_searching_and_deleting_work_through_pgbouncer(postgres):
    def use(number):
        trace = Trace()
        root = trace.step("support")
        for _ in range(3):
            send(collector, trace.step("node", root, input=f"order {number}"))
        send(collector, root)
        assert found(collector, q=f'"order {number}"') == [trace.id]
        assert len(runs.get_steps(collector, trace.id, [root.span_id.hex()])) == 1
        return retention.delete_run(collector, trace.id)

    with (
        pooled_database(postgres) as url,
        Collector(Settings(db=url)) as collector,
        ThreadPoolExecutor(4) as pool,
    ):
        assert list(pool.map(use, range(12))) == [1] * 12
