"""A refusal as OTLP reports it, over either transport."""

from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from flightreel.schema.otlp_json import encodable
from flightreel_collector.errors import Problem

_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.UNAVAILABLE,
    503: code_pb2.UNAVAILABLE,
}


def status_of(problem: Problem) -> Status:
    return Status(code=_CODES.get(problem.status, code_pb2.INVALID_ARGUMENT), message=encodable(str(problem)))


def is_retryable(problem: Problem) -> bool:
    return problem.status in (429, 503)
