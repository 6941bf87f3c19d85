"""A refusal as OTLP reports it, over either transport."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from flightreel.schema.otlp_json import encodable
from flightreel_collector.errors import Problem

_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.UNAVAILABLE,
    500: code_pb2.INTERNAL,
    503: code_pb2.UNAVAILABLE,
}


class _Bug(Problem):
    status = 500


@contextmanager
def bugs_as_problems() -> Iterator[None]:
    """OTLP wants a `Status` in every failure."""
    try:
        yield
    except Problem:
        raise
    except Exception as error:
        logging.getLogger(__name__).exception("Storing spans failed.")
        raise _Bug("The collector hit a bug. Its log has the traceback.") from error


def status_of(problem: Problem) -> Status:
    return Status(code=_CODES.get(problem.status, code_pb2.INVALID_ARGUMENT), message=encodable(str(problem)))


def is_retryable(problem: Problem) -> bool:
    return problem.status in (429, 503)
