"""Posts OTLP to the collector. It uses urllib3 directly, which no integration records or holds."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import urllib3
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from flightreel.core import faults, spanformat
from flightreel.core.http_pool import pool_for
from flightreel.recording import folders, refused
from flightreel.recording.batch import set_attributes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_REFUSALS = (400, 413, 422)
_PATIENCE_WITH_500 = 5
_MAX_RETRY_AFTER = 60
_ZSTD: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.window_log: 22,
}

_KEY_REFUSALS = {401: "The key is wrong, revoked or expired", 403: "The key's role may not send spans"}


class Undelivered(Exception):
    """The collector has not taken the spans, but may later. The text is a sentence for the user."""

    def __init__(self, message: str, *, cause: str = "unavailable", retry_after: float = 0) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


class Transport:
    def __init__(self, endpoint: str, api_key: str | None, timeout: float = 30) -> None:
        self.api_key = api_key
        self._refused = 0
        self._endpoint = endpoint
        self._timeout = urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        self._pool: urllib3.PoolManager | None = None
        self._compressor = zstd.ZstdCompressor(options=_ZSTD)

    def send(self, request: ExportTraceServiceRequest) -> int:
        """Returns once every span is stored or refused for good, with the number refused."""
        self._refused = 0
        self._deliver(request)
        return self._refused

    def send_again(self, request: bytes) -> bool:
        """Whether a span that was set aside is stored now."""
        self._refused = 0
        response = self._post(request)
        if response.status in (*_REFUSALS, 500):
            return False
        self._accept(response)
        return not self._refused

    def close(self) -> None:
        if self._pool:
            self._pool.clear()

    def _deliver(self, request: ExportTraceServiceRequest) -> None:
        """Halves a refused request, until what is refused is a single span."""
        body = request.SerializeToString()
        for _ in range(_PATIENCE_WITH_500):
            response = self._post(body)
            if response.status not in (*_REFUSALS, 500):
                self._accept(response)
                return
            # If it does not store a harmless span either, these are not at fault.
            self._accept(self._post(_harmless_request()))
            if halves := _halves(request):
                for half in halves:
                    self._deliver(half)
                return
            if response.status != 500:
                break
        if not refused.set_aside(folders.area_of(self._endpoint), body) and response.status == 500:
            self._accept(response)  # raises: a span that may be sound is never given up
        self._count_refused(1, f"{response.status} {_excerpt(response)}. `flightreel flush` tries it again.")

    def _post(self, request: bytes) -> urllib3.BaseHTTPResponse:
        headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "zstd"}
        if self.api_key:
            if not (self.api_key.isascii() and self.api_key.isprintable()):
                raise Undelivered("FLIGHTREEL_API_KEY holds characters that no key has.", cause="key")
            headers["Authorization"] = f"Bearer {self.api_key}"
        if not self._endpoint.lower().startswith(("http://", "https://")):
            raise Undelivered(
                f"FLIGHTREEL_ENDPOINT must start with http:// or https://, unlike {self._endpoint!r}."
            )
        body = self._compressor.compress(request, zstd.ZstdCompressor.FLUSH_FRAME)
        try:
            self._pool = self._pool or pool_for(self._endpoint)
            with _untraced():
                url = f"{self._endpoint}/v1/traces"
                return self._pool.request(
                    "POST", url, body=body, headers=headers, timeout=self._timeout, redirect=False
                )
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            _release_frames(error)
            raise Undelivered(
                f"The collector at {self._endpoint} does not answer ({error.__cause__ or error}). "
                "Start `flightreel serve`, or set FLIGHTREEL_ENDPOINT."
            ) from error

    def _accept(self, response: urllib3.BaseHTTPResponse) -> None:
        status = response.status
        answered = f"The collector at {self._endpoint} answered {status}"
        if status in (401, 403):
            why = "No key is set" if not self.api_key else _KEY_REFUSALS[status]
            raise Undelivered(
                f"{answered}. {why}: set FLIGHTREEL_API_KEY, or init(api_key=), "
                "to a key with the `ingest` role.",
                cause="key",
            )
        if status == 429 or status >= 500:
            raise Undelivered(f"{answered}.", retry_after=_retry_after(response))
        # A proxy's sign-in page is no acknowledgement.
        if status >= 300 or "html" in response.headers.get("Content-Type", ""):
            raise Undelivered(f"{answered} {_excerpt(response)}: check FLIGHTREEL_ENDPOINT.")
        with suppress(DecodeError):
            partial = ExportTraceServiceResponse.FromString(response.data).partial_success
            if partial.rejected_spans > 0:
                self._count_refused(partial.rejected_spans, partial.error_message)

    def _count_refused(self, spans: int, reason: str) -> None:
        self._refused += spans
        faults.warn_once("The flightreel collector refused a span: %s", reason, key="refused")


def _release_frames(error: BaseException | None) -> None:
    """urllib3's frames and errors refer to each other, and would keep each try's body until a collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _harmless_request() -> bytes:
    """A heartbeat of a run that has no steps. The collector stores it, and shows it nowhere."""
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add(scope={"name": spanformat.SCOPE}).spans
    span = spans.add(trace_id=b"flightreel.probe", span_id=b"harmless", name="flightreel.heartbeat")
    set_attributes(span, {spanformat.RECORD: spanformat.Record.HEARTBEAT.value})
    return request.SerializeToString()


@contextmanager
def _untraced() -> Iterator[None]:
    """Keeps our requests out of the host's traces, as OpenTelemetry's own exporters do."""
    context = sys.modules.get("opentelemetry.context")
    key = getattr(context, "_SUPPRESS_INSTRUMENTATION_KEY", None)
    token = context.attach(context.set_value(key, True)) if context and key else None
    try:
        yield
    finally:
        if context and token:
            context.detach(token)


def _halves(request: ExportTraceServiceRequest) -> list[ExportTraceServiceRequest]:
    groups = request.resource_spans
    if len(groups) > 1:
        return [ExportTraceServiceRequest(resource_spans=[group]) for group in groups]
    scope = groups[0].scope_spans[0]
    middle = len(scope.spans) // 2
    halves = []
    for spans in (scope.spans[:middle], scope.spans[middle:]) if middle else ():
        half = ExportTraceServiceRequest()
        half.resource_spans.add(resource=groups[0].resource).scope_spans.add(scope=scope.scope, spans=spans)
        halves.append(half)
    return halves


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    """The header holds seconds or a date."""
    try:
        return min(urllib3.Retry().get_retry_after(response) or 0, _MAX_RETRY_AFTER)
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return 0


def _excerpt(response: urllib3.BaseHTTPResponse) -> str:
    return repr(response.data[:200].decode(errors="replace"))
