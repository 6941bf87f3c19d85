"""A client for the collector's JSON API."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import urllib3
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from flightreel.core.errors import UserError
from flightreel.core.external_ids import key_of
from flightreel.core.http_pool import pool_for
from flightreel.schema.large_values import TO_REPLAY
from flightreel.schema.recorded_run import RecordedRun, RecordingIndex
from flightreel.schema.runs import Run, StepDetail

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")

_PAGE = 1000
_RETRY_SECONDS = 0.5


class ApiError(UserError):
    """The collector refused, or with status 0, did not answer. The text is a sentence for the user."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (0, 429, 502, 503, 504)


def patiently(attempt: Callable[[], Result], patience: float) -> Result:
    """Repeat a request that is safe to repeat, for as long as a collector may take to come back."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return attempt()
        except ApiError as error:
            if not error.passing or time.monotonic() + _RETRY_SECONDS > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def run_path(reference: str) -> str:
    """From a run's id, a prefix of it or an external id. One that no path can hold goes as its key."""
    fits = "/" not in reference and reference.strip(". ") and reference.isprintable()
    return f"/runs/{quote(reference, safe='') if fits else key_of(reference)}"


class Client:
    """Safe to share between threads, but not across a fork.

    It uses urllib3 directly, which no integration records or holds.
    """

    def __init__(self, endpoint: str, api_key: str | None = None) -> None:
        self.endpoint = endpoint.rstrip("/")
        self.api_key = api_key
        self._pool: urllib3.PoolManager | None = None

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        *,
        content_type: str = "application/json",
        timeout: float = 60,
    ) -> bytes:
        headers = {"Content-Type": content_type} if body is not None else {}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        try:
            self._pool = self._pool or pool_for(self.endpoint, maxsize=8)
            response = self._pool.request(
                method,
                self.endpoint + path,
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(5, timeout), read=timeout),
            )
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ApiError(
                f"No collector answers at {self.endpoint}: start one with `flightreel serve`, "
                "or set FLIGHTREEL_ENDPOINT."
            ) from error
        if response.status >= 300:
            raise ApiError(self._refusal(response), response.status)
        return response.data

    def request(
        self, method: str, path: str, body: Any = None, /, *, timeout: float = 60, **query: Any
    ) -> Any:
        """The JSON answer of a path below /api/v1, or None where it has no body."""
        if isinstance(body, BaseModel):
            body = body.model_dump(mode="json", exclude_unset=True)
        if given := {name: value for name, value in query.items() if value not in (None, ())}:
            path += "?" + urlencode(given, doseq=True)
        sent = None if body is None else to_json(body)
        answer = self.send(method, "/api/v1" + path, sent, timeout=timeout)
        try:
            return from_json(answer) if answer else None
        except ValueError as error:
            raise ApiError(f"{self.endpoint} is not a flightreel collector.", 404) from error

    def get(self, model: type[Model], path: str, **query: Any) -> Model:
        return model.model_validate(self.request("GET", path, **query))

    def has(self, path: str) -> bool:
        try:
            return bool(self.request("GET", path))
        except ApiError as error:
            if error.status == 404:
                return False
            raise

    def post(self, model: type[Model], path: str, body: Any = None, **query: Any) -> Model:
        return model.model_validate(self.request("POST", path, body, **query))

    def items(self, model: type[Model], path: str, **query: Any) -> Iterator[Model]:
        """Every item of a list, page after page."""
        cursor = None
        while True:
            page = self.request("GET", path, limit=_PAGE, cursor=cursor, **query)
            yield from map(model.model_validate, page["items"])
            if not (cursor := page["next"]):
                return

    def run(self, reference: str) -> Run:
        return self.get(Run, run_path(reference))

    def recording(self, reference: str) -> RecordedRun:
        """With the runs that resume it."""
        index = self.get(RecordingIndex, f"{run_path(reference)}/recording")
        return RecordedRun(index, self._details, self._large_values, TO_REPLAY)

    def load_lines(self, steps: Iterable[StepDetail]) -> None:
        """Fills in the `trace` of those that have lines. It is large, so a step comes without it."""
        for step in steps:
            if step.line_count:
                step.trace = self.send("GET", f"/api/v1/runs/{step.run_id}/steps/{step.id}/trace").decode()

    def page_url(self, path: str) -> str:
        return self.endpoint + path

    def _details(self, run_id: str, step_ids: Sequence[str]) -> list[StepDetail]:
        page = self.request(
            "POST", f"/runs/{run_id}/steps/batch", {"ids": list(step_ids), "references": True}
        )
        return [StepDetail.model_validate(item) for item in page["items"]]

    def _large_values(self, run_id: str, hashes: Sequence[str]) -> dict[str, str]:
        return dict(self.request("POST", f"/runs/{run_id}/values", {"hashes": list(hashes)}))

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> str:
        try:
            detail = str(from_json(response.data)["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self.endpoint} answered {response.status} {response.reason}."
        if response.status == 401:
            detail += " Set FLIGHTREEL_API_KEY, or run `flightreel login`."
        return detail
