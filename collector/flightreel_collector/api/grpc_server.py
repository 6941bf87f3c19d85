"""OTLP over gRPC. Importing this module loads grpc, so only a server with a gRPC port does."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc

from flightreel_collector.access import identity
from flightreel_collector.api import intake
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Problem
from flightreel_collector.otlp.decode import PROTOBUF
from flightreel_collector.otlp.limits import MAX_BODY
from flightreel_collector.otlp.status import bugs_as_problems, status_of
from flightreel_collector.roles import LOCAL_USER, Permission, Principal

_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_GRACE_SECONDS = 5


def authorise(collector: Collector, authorization: str | None) -> Principal:
    """Raises a `Problem` unless this `authorization` metadata may send spans. Every call passes here."""
    if not collector.settings.sign_in:
        return LOCAL_USER
    key = identity.key_in(authorization)
    who = (identity.remembered(collector, key) or identity.look_up(collector, key)) if key else None
    return identity.require(who, Permission.INGEST, key_given=key is not None)


@contextmanager
def serving(collector: Collector, host: str, port: int, *, shared: bool = False) -> Iterator[int]:
    """Listens until the block ends, and yields the port. Workers of one server pass `shared`."""

    def export(body: bytes, context: Any) -> bytes:
        try:
            with bugs_as_problems():
                who = authorise(collector, dict(context.invocation_metadata()).get("authorization"))
                return intake.export(collector, who, body, PROTOBUF).SerializeToString()
        except Problem as problem:
            status = status_of(problem)
            context.abort(_CODES[status.code], status.message)
            raise

    # A call's body is read only once a worker is free, so flow control holds the senders back.
    with ThreadPoolExecutor(intake.WORKERS, thread_name_prefix="otlp-grpc") as workers:
        server = grpc.server(
            workers,
            handlers=[
                grpc.method_handlers_generic_handler(
                    _SERVICE, {"Export": grpc.unary_unary_rpc_method_handler(export)}
                )
            ],
            options=[("grpc.max_receive_message_length", MAX_BODY), ("grpc.so_reuseport", int(shared))],
        )
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        try:
            bound = server.add_insecure_port(address)
        except RuntimeError:
            raise OSError(f"Cannot listen for gRPC on {address}. Is the port in use?") from None
        server.start()
        try:
            yield bound
        finally:
            server.stop(_GRACE_SECONDS).wait()
