"""Runners connect outward, say what they have, and keep asking for work."""

import time

from sqlalchemy import Connection, delete, insert, select

from flightreel.schema.graphs import RunnerInfo
from flightreel.schema.replays import LEASE_SECONDS
from flightreel.schema.runner_api import Announcement
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.leases import Lease, renew
from flightreel_collector.errors import Forbidden
from flightreel_collector.graphs import graphs
from flightreel_collector.graphs.fleet import Fleet, runner_info
from flightreel_collector.roles import Principal
from flightreel_collector.storage.debugger_tables import offers, runners
from flightreel_collector.storage.rows import Row, fetch


def list_runners(collector: Collector) -> list[RunnerInfo]:
    with collector.db.read() as connection:
        return [runner_info(runner) for runner in Fleet(connection).public]


def get_runner(collector: Collector, runner_id: str) -> RunnerInfo:
    with collector.db.read() as connection:
        return runner_info(fetch(connection, runners, runner_id, "runner"))


def announce(collector: Collector, who: Principal, runner_id: str, said: Announcement) -> None:
    """Connect a runner, or replace what it said before."""
    now = time.time()
    facts = said.model_dump(exclude={"graphs", "version"}) | {
        "owner": who.owner,
        "alive_until": now + LEASE_SECONDS,
    }
    with collector.db.write() as connection:
        new = collector.db.insert(runners).values(id=runner_id, principal=who.name, started_at=now, **facts)
        connection.execute(new.on_conflict_do_update(index_elements=["id"], set_=facts))
        own_runner(connection, who, runner_id)
        connection.execute(delete(offers).where(offers.c.runner_id == runner_id))
        offered = graphs.announce(collector, connection, said.graphs, said.code_version)
        for graph_id, info in (graphs.before_moving(connection, said.graphs) | offered).items():
            offer = {"name": info.name, "module": info.module, "info": info.model_dump_json()}
            connection.execute(insert(offers).values(runner_id=runner_id, graph_id=graph_id, **offer))


def renew_runner(collector: Collector, who: Principal, runner_id: str) -> Lease:
    with collector.db.write() as connection:
        own_runner(connection, who, runner_id)
        return renew(connection, runners, runner_id)


def disconnect(collector: Collector, who: Principal, runner_id: str) -> None:
    with collector.db.write() as connection:
        own_runner(connection, who, runner_id)
        _remove(connection, [runner_id])


def remove_silent(collector: Collector) -> None:
    """One that comes back is told that it is unknown, and announces itself again."""
    with collector.db.read() as connection:
        silent = list(connection.scalars(select(runners.c.id).where(runners.c.alive_until < time.time())))
    if silent:
        with collector.db.write() as connection:
            _remove(connection, silent)


def own_runner(connection: Connection, who: Principal, runner_id: str) -> Row:
    runner = fetch(connection, runners, runner_id, "runner")
    if runner.principal != who.name:
        raise Forbidden("That runner connected with another key.")
    return runner


def _remove(connection: Connection, runner_ids: list[str]) -> None:
    connection.execute(delete(runners).where(runners.c.id.in_(runner_ids)))
    connection.execute(delete(offers).where(offers.c.runner_id.in_(runner_ids)))
