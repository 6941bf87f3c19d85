"""Putting a question into the collector's inbox, and waiting for the decision."""

import math
import secrets
import time

from flightreel.client import ApiError, Client, patiently
from flightreel.core.errors import ReplayStopped
from flightreel.debugging import breakpoints
from flightreel.schema.replays import POLL_SECONDS, Decision, Question
from flightreel.schema.runner_api import Answer, PauseRequest

_ANSWER_SECONDS = 3


class OpenPause:
    """One pause, from the side that waits. Each method raises `ApiError` once its patience runs out."""

    def __init__(self, client: Client, request: PauseRequest) -> None:
        self._client = client
        self._request = request
        self._path = f"/runner/pauses/{secrets.token_hex(16)}"
        self._deadline = time.monotonic() + (request.timeout or math.inf)

    def open(self, patience: float) -> bool:
        """False if there is no need to wait after all."""
        timeout = min(60, max(self._left(), _ANSWER_SECONDS))
        return bool(
            patiently(
                lambda: self._client.request("PUT", self._path, self._request, timeout=timeout), patience
            )
        )

    def decision(self, patience: float) -> Decision | None:
        """None if the pause ended without one."""
        while self._left() and not breakpoints.abandoned():
            answer = patiently(self._poll, min(patience, self._left()))
            if answer.closed:
                return answer.decision
        return self.withdraw()

    def withdraw(self) -> Decision | None:
        """A decision that the collector accepted first still counts."""
        return Answer.model_validate(
            self._client.request("DELETE", self._path, timeout=_ANSWER_SECONDS)
        ).decision

    def _poll(self) -> Answer:
        wait = min(POLL_SECONDS, self._left())
        answer = self._client.request("POST", f"{self._path}/wait", timeout=wait + _ANSWER_SECONDS, wait=wait)
        return Answer.model_validate(answer)

    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())


class CollectorDecider:
    """A replay's questions go to the inbox. It waits through any outage: only a person lets a call run."""

    def __init__(self, client: Client, replay_id: str) -> None:
        self._client = client
        self._replay_id = replay_id

    def ask(self, question: Question) -> Decision:
        pause = OpenPause(self._client, PauseRequest(question=question, replay_id=self._replay_id))
        try:
            pause.open(patience=math.inf)
            return pause.decision(patience=math.inf) or self._no_decision()
        except ApiError as error:
            raise ReplayStopped(f"Could not ask about {question.name}: {error}") from error

    def _no_decision(self) -> Decision:
        if breakpoints.abandoned():
            raise TimeoutError  # nobody awaits this thread, and the replay may well go on
        return Decision(action="stop")
