"""Posts OTLP to the collector. It uses urllib3 directly, which no integration records or holds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from flightreel.core import faults
from flightreel.core.http_pool import pool_for
from flightreel.recording import clock, folders

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_REFUSALS = (400, 413, 422)
_PATIENCE_WITH_500 = 5
_MAX_RETRY_AFTER = 60
_MAX_SET_ASIDE = 64 * 2**20
_ZSTD: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.window_log: 22,
}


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
        self._errors = 0

    def send(self, request: ExportTraceServiceRequest) -> int:
        """Returns once every span is stored or refused for good, with the number refused."""
        self._refused = 0
        response = self._post(request)
        self._errors = self._errors + 1 if response.status == 500 else 0
        if response.status in _REFUSALS or self._errors >= _PATIENCE_WITH_500:
            self._errors = 0
            # If it refuses an empty request too, the spans are not at fault.
            self._accept(self._post(ExportTraceServiceRequest()))
            self._narrow(request, response)
        else:
            self._accept(response)
        return self._refused

    def close(self) -> None:
        if self._pool:
            self._pool.clear()

    def _narrow(self, request: ExportTraceServiceRequest, refusal: urllib3.BaseHTTPResponse) -> None:
        """Halve a refused request, until what is refused is a single span."""
        halves = _halves(request)
        if not halves:
            self._set_aside(request)
            self._count_refused(1, f"{refusal.status} {_excerpt(refusal)}")
        for half in halves:
            response = self._post(half)
            if response.status in (*_REFUSALS, refusal.status):
                self._narrow(half, response)
            else:
                self._accept(response)

    def _post(self, request: ExportTraceServiceRequest) -> urllib3.BaseHTTPResponse:
        headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "zstd"}
        if self.api_key:
            if not (self.api_key.isascii() and self.api_key.isprintable()):
                raise Undelivered("FLIGHTREEL_API_KEY holds characters that no key has.", cause="key")
            headers["Authorization"] = f"Bearer {self.api_key}"
        if not self._endpoint.lower().startswith(("http://", "https://")):
            raise Undelivered(
                f"FLIGHTREEL_ENDPOINT must start with http:// or https://, unlike {self._endpoint!r}."
            )
        body = self._compressor.compress(request.SerializeToString(), zstd.ZstdCompressor.FLUSH_FRAME)
        try:
            self._pool = self._pool or pool_for(self._endpoint)
            with _untraced():
                url = f"{self._endpoint}/v1/traces"
                return self._pool.request(
                    "POST", url, body=body, headers=headers, timeout=self._timeout, redirect=False
                )
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise Undelivered(
                f"The collector at {self._endpoint} does not answer ({error.__cause__ or error}). "
                "Start `flightreel serve`, or set FLIGHTREEL_ENDPOINT."
            ) from error

    def _accept(self, response: urllib3.BaseHTTPResponse) -> None:
        status = response.status
        answered = f"The collector at {self._endpoint} answered {status}"
        if status in (401, 403):
            raise Undelivered(
                f"{answered}: set FLIGHTREEL_API_KEY, or init(api_key=), to a key with the `ingest` role.",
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
        faults.warn_once("The flightreel collector refused a span for good: %s", reason, key="refused")

    def _set_aside(self, request: ExportTraceServiceRequest) -> None:
        folder: Path = folders.area_of(self._endpoint) / "refused.d"
        with suppress(OSError):
            folders.make_private(folder.parent)
            folder.mkdir(0o700, exist_ok=True)
            if sum(path.stat().st_size for path in folder.iterdir()) + request.ByteSize() <= _MAX_SET_ASIDE:
                path = folder / f"{clock.step_id()}.otlp"
                path.touch(0o600)
                path.write_bytes(request.SerializeToString())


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
