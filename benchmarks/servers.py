"""Starts flightreel and its peers for a benchmark: on loopback, on an empty database, telemetry off."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import psycopg

from tests.support.postgres import Postgres, create_database
from tests.support.waiting import free_port

PEERS = {
    "mlflow": ("mlflow==3.19.0", "psycopg[binary]"),
    "phoenix": ("arize-phoenix[pg]==20.26.1", "opentelemetry-sdk==1.45.3"),
}
_START_SECONDS = 300


@dataclass
class Launch:
    command: list[str]
    ready_path: str
    span_table: str
    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Running:
    url: str
    db_url: str
    launch: Launch
    pid: int
    start_seconds: float

    def stored_spans(self) -> int:
        """Through a connection of our own, so that an early acknowledgement earns nothing."""
        return self._ask(f"SELECT count(*) FROM {self.launch.span_table}")

    def disk_bytes(self) -> int:
        """Tables and indexes, without the write-ahead log."""
        if self.db_url.startswith("sqlite"):
            return self._ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return self._ask("SELECT pg_database_size(current_database())")

    def resident_mib(self) -> float:
        listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,rss="], text=True)
        rows = (map(int, line.split()) for line in listing.splitlines())
        return sum(kib for group, kib in rows if group == self.pid) / 1024

    def _ask(self, query: str) -> int:
        path = self.db_url.removeprefix("sqlite:///")
        with closing(
            psycopg.connect(path) if path == self.db_url else sqlite3.connect(path, 60)
        ) as connection:
            return connection.execute(query).fetchone()[0]


def cpu_seconds(pid: int) -> float:
    """Of a process and all below it, living or ended. Linux only."""
    ticks, children = {}, defaultdict(list)
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_text().rpartition(")")[2].split()
            ticks[int(file.parent.name)] = sum(map(int, fields[11:15]))
            children[int(fields[1])].append(int(file.parent.name))
    family = [pid]
    for member in family:
        family += children[member]
    return sum(ticks[member] for member in family) / os.sysconf("SC_CLK_TCK")


def postgres_cpu_seconds(url: str) -> float:
    """Of all the processes of a Postgres on this machine."""
    with psycopg.connect(url) as connection:
        [(lock_file,)] = connection.execute("SELECT pg_read_file('postmaster.pid')")
    return cpu_seconds(int(lock_file.split()[0]))


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, and in brackets the lowest and the highest."""
    middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def install_peer(name: str, folder: Path) -> None:
    venv = folder / name
    if not (venv / "bin" / name).exists():
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "-q", "--clear", "-p", sys.executable, venv], check=True)
        subprocess.run([*uv, "pip", "install", "-q", "-p", venv, *PEERS[name]], check=True)
    # Phoenix's gRPC port ignores PHOENIX_HOST, and would listen on every interface.
    for module in venv.glob("lib/python*/site-packages/phoenix/server/grpc_server.py"):
        if "[::]:" in (source := module.read_text()):
            module.unlink()  # It may be a hard link into uv's cache.
            module.write_text(source.replace("[::]:", "127.0.0.1:"))


@contextmanager
def postgres_server() -> Iterator[str]:
    """With its default settings, fsync included."""
    server = Postgres(durable=True)
    try:
        yield server.url
    finally:
        server.close()


@contextmanager
def started(
    name: str,
    postgres_url: str | None = None,
    peers: Path = Path(),
    options: tuple[str, ...] = (),
    db_url: str | None = None,
) -> Iterator[Running]:
    """On a new database, unless `db_url` names one."""
    with TemporaryDirectory(prefix="flightreel-bench-") as folder, open(f"{folder}/log", "w") as log:
        db_url = create_database(postgres_url) if postgres_url else db_url or f"sqlite:///{folder}/{name}.db"
        port = free_port()
        launch = _launch(name, db_url, port, folder, peers.absolute() / name / "bin" / name)
        env = {
            key: value for key, value in os.environ.items() if not key.startswith(("FLIGHTREEL_", "OTEL_"))
        }
        began = time.monotonic()
        process = subprocess.Popen(
            [*launch.command, *options],
            env=env | launch.env,
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(trust_env=False) as client:
                while not _answers(client, url + launch.ready_path):
                    if process.poll() is not None or time.monotonic() - began > _START_SECONDS:
                        sys.exit(f"{name} did not start:\n{Path(log.name).read_text()}")
                    time.sleep(0.02)
            yield Running(url, db_url, launch, process.pid, time.monotonic() - began)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            if postgres_url:
                with psycopg.connect(postgres_url, autocommit=True) as connection:
                    connection.execute(f"DROP DATABASE {db_url.rpartition('/')[2]} WITH (FORCE)")


def _answers(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(url).is_success
    return False


def _launch(name: str, db_url: str, port: int, folder: str, program: Path) -> Launch:
    if name == "flightreel":
        command = [sys.executable, "-m", "flightreel", "serve", "--port", str(port), "--db", db_url]
        return Launch(command, "/readyz", "steps", {"FLIGHTREEL_SPOOL": f"{folder}/spool"})
    if name == "mlflow":
        store = db_url.replace("postgresql:", "postgresql+psycopg:")
        options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--backend-store-uri", store]
        env = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        return Launch(
            [str(program), "server", *options], "/health", "spans", env, {"x-mlflow-experiment-id": "0"}
        )
    env = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_GRPC_PORT": str(free_port()),
        "PHOENIX_WORKING_DIR": folder,
        "PHOENIX_SQL_DATABASE_URL": db_url,
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    return Launch([str(program), "serve"], "/healthz", "spans", env)
