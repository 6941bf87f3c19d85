"""A team's installation: nginx with TLS and a sub-path, two servers, PgBouncer and Postgres."""

import re
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from tests.access.team import PROTOBUF, bearer, new_key
from tests.storage.spans import request_of
from tests.support.pgbouncer import installed
from tests.support.processes import ROOT, Server
from tests.support.waiting import free_port, until

PREFIX = "/apps/reel"


class Site:
    """Like a `Server`, but reached through nginx. `a` and `b` are the servers behind it."""

    get, post = Server.get, Server.post

    def __init__(self, stack, db_url, folder):
        self.db_url, self.folder, self.port = db_url, folder, free_port()
        self.url = f"https://127.0.0.1:{self.port}{PREFIX}"
        # Together, on a database without tables.
        with ThreadPoolExecutor() as pool:
            starts = [pool.submit(lambda: stack.enter_context(self.new_server())) for _ in "ab"]
        self.a, self.b = (start.result() for start in starts)
        self.collector = stack.enter_context(Collector(Settings(db=db_url, auth=True)))
        self.key = new_key(self.collector, "admin").key
        stack.enter_context(_nginx(folder, self.port, (self.a, self.b)))
        self.trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=self.trust)
        self.env = {
            "FLIGHTREEL_ENDPOINT": self.url,
            "FLIGHTREEL_API_KEY": self.key,
            "SSL_CERT_FILE": str(folder / "fullchain.pem"),
        }
        for each in (self, self.a, self.b):
            each.client.headers.update(bearer(self.key))
        for server in (self.a, self.b):
            server.env["FLIGHTREEL_API_KEY"] = self.key

    def new_server(self):
        return Server(self.db_url, "--public-url", self.url)


def send(server, *spans):
    return server.client.post("/v1/traces", content=request_of(*spans).SerializeToString(), headers=PROTOBUF)


def metric(server, name, **labels):
    """The sum of its samples that have these labels."""
    families = text_string_to_metric_families(server.client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    assert samples, f"There is no metric {name}."
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def _nginx(folder, port, servers):
    """The example, with other addresses and files."""
    program, example = installed("nginx"), (ROOT / "deploy" / "nginx.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "server 127.0.0.1:4380;": "".join(f"server 127.0.0.1:{server.port};" for server in servers),
        "/etc/ssl/flightreel": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert old in example
        example = example.replace(old, new)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr;"
        f"events {{ worker_connections 1000; }} http {{ access_log off; {scratch}\n{example} }}"
    )
    certificate = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    )
    subprocess.run([installed("openssl"), *certificate.split()], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            until(lambda: nginx.poll() is not None or is_listening(port))
            assert nginx.poll() is None
            yield
        finally:
            nginx.kill()


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def table(page, heading):
    """The rows of the first table under a heading of the manual."""
    section = (ROOT / "docs" / f"{page}.md").read_text().partition(f"# {heading}\n")[2]
    rows = re.search(r"(^\|.*\n)+", section, re.M)[0].splitlines()[2:]
    return [[cell.strip().strip("`") for cell in row.split("|")[1:-1]] for row in rows]
