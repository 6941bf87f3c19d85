"""`flightreel runner`: connects outward, claims replays and hands each to a child."""

import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from flightreel.client import ApiError, Client
from flightreel.core import versions
from flightreel.core.errors import AppError
from flightreel.fence import closing
from flightreel.recording import deliver_orphans
from flightreel.runner.child import ChildConfig, Loaded
from flightreel.runner.children import Child, Children
from flightreel.runner.job import report
from flightreel.runner.scripts import Script
from flightreel.runner.watchdog import heartbeats
from flightreel.schema.replays import POLL_SECONDS, Job, Outcome
from flightreel.schema.runner_api import Announcement, Poll, Work

MAX_REPLAYS = 64
_MAX_STARTING = 4
_RETRY_SECONDS = 0.5

Say = Callable[[str], None]


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def serve_replays(
    app_spec: str | Sequence[str],
    client: Client,
    *,
    shared: bool = False,
    allow: Sequence[str] = (),
    script: Script | None = None,
    say: Say = _to_stderr,
) -> None:
    """Until Ctrl-C or SIGTERM. Call it in the main thread of a process that does nothing else.

    `allow` names the side effects that APP may have as it is imported.
    Raises `AppError` if APP does not
    import at the start, and `ApiError` if the collector refuses the key.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    apps = [app_spec] if isinstance(app_spec, str) else list(app_spec)
    runner = _Runner(
        client,
        ChildConfig(apps, client.endpoint, client.api_key, tuple(allow), script),
        shared,
        say,
    )
    try:
        with suppress(KeyboardInterrupt):
            runner.serve()
    finally:
        runner.close()


class _Runner:
    def __init__(self, client: Client, config: ChildConfig, shared: bool, say: Say) -> None:
        self._client = client
        self._say = say
        self._path = f"/runner/runners/{secrets.token_hex(16)}"
        self._announcement = Announcement(
            name=socket.gethostname(), app=", ".join(config.apps), shared=shared, version=versions.own()
        )
        self._announcing = threading.Lock()
        self._announced: Announcement | None = None
        self._serving = False
        self._jobs: dict[str, Child | None] = {}
        """By replay id. None until a child is ready for it."""
        self._room = threading.Condition()
        closing.engage_kernel()  # first, so that all its children share one supervisor
        if unfenced := closing.unfenced():
            say(unfenced)
        self._children = Children(config, self._code_loaded)

    def serve(self) -> None:
        if failure := self._children.start().error:
            raise AppError(failure)
        self._serving = True
        connected: bool | None = None
        while True:
            try:
                if not connected:
                    self._require_same_release()
                self._announce()
                if not connected:
                    self._poll(wait=0)
                    self._say(f"Waiting for replays from {self._client.endpoint}: {self._graph_names()}.")
                    connected = True
                self._turn()
            except ApiError as error:
                if error.status == 404 and self._announced:
                    self._announced = None  # it was silent for too long, and has been forgotten
                    continue
                if not error.passing and error.status < 500:
                    raise
                if connected is not False:
                    self._say(f"{error} Trying again until it does.")
                connected = False
                time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        self._serving = False
        unfinished = list(self._jobs)
        self._children.close()
        stopped = Outcome(status="unfinished", error="Its runner was stopped. A replay is never retried.")
        with suppress(ApiError):
            if self._announced:
                self._client.request("DELETE", self._path, timeout=POLL_SECONDS)
            if unfinished:
                self._deliver_what_children_left()
            for replay_id in unfinished:
                report(self._client, replay_id, stopped, patience=0)

    def _require_same_release(self) -> None:
        """A newer collector checks this too, but an older one does not."""
        theirs = self._client.request("GET", "/me").get("version")
        if problem := versions.mismatch(runner=versions.own(), collector=theirs):
            raise ApiError(problem, 409)

    def _turn(self) -> None:
        with self._room:
            has_room = self._room.wait_for(self._has_room, POLL_SECONDS)
        work = self._poll(wait=POLL_SECONDS if has_room else 0)
        if has_room and work.waiting and (claimed := self._client.request("POST", f"{self._path}/claim")):
            job = Job.model_validate(claimed)
            self._note(job.id, None)
            threading.Thread(target=self._attend, args=[job], name="flightreel-replay", daemon=True).start()

    def _poll(self, wait: float) -> Work:
        running = Poll(running=[replay_id for replay_id, child in list(self._jobs.items()) if child])
        answer = self._client.request(
            "POST", f"{self._path}/poll", running, timeout=2 * POLL_SECONDS, wait=wait
        )
        work = Work.model_validate(answer)
        for replay_id in work.abandoned:
            if child := self._jobs.get(replay_id):
                self._children.end(child)
        return work

    def _has_room(self) -> bool:
        starting = sum(child is None for child in self._jobs.values())
        return starting < _MAX_STARTING and len(self._jobs) < MAX_REPLAYS

    def _note(self, replay_id: str, child: Child | None) -> None:
        with self._room:
            self._jobs[replay_id] = child
            self._room.notify()

    def _forget(self, replay_id: str) -> None:
        with self._room:
            self._jobs.pop(replay_id, None)
            self._room.notify()

    def _attend(self, first: Job) -> None:
        """Follow one child through its replays, and report what it cannot report itself."""
        job: Job | None = first
        child, failure = None, None
        try:
            cancelled: list[str] = []
            with heartbeats(self._client, first.id, cancelled.append):
                child = self._children.take(first)
            if cancelled or child.loaded.error:
                error = cancelled[0] if cancelled else child.loaded.error
                failure = Outcome(status="cancelled" if cancelled else "refused", error=error)
                return
            child.pipe.send(job)
            while job:
                self._note(job.id, child)
                ended, (status, job) = job, child.pipe.recv()
                self._forget(ended.id)
                if not ended.batch_id:
                    self._say(f"{self._client.page_url(f'/runs/{ended.run_id}')} {status}")
            self._children.learn(child.pipe.recv())
        except (EOFError, OSError) as error:
            cause = (
                f"ended with status {self._children.end(child)}" if child else f"could not start ({error})"
            )
            failure = Outcome(status="unfinished", error=f"Its process {cause}. A replay is never retried.")
        finally:
            if child:
                self._children.end(child)
                child.pipe.close()
            if job:
                self._forget(job.id)
                with suppress(ApiError):
                    if failure and self._serving:
                        self._deliver_what_children_left()
                        report(self._client, job.id, failure)

    def _deliver_what_children_left(self) -> None:
        deliver_orphans(self._client.endpoint, self._client.api_key, timeout=2 * POLL_SECONDS)

    def _code_loaded(self, loaded: Loaded) -> None:
        """After a bad save it keeps its graphs, so that a replay is refused with the cause."""
        before = self._announcement
        facts = () if loaded.error else ("graphs", "builds_more", "service", "code_version")
        self._announcement = before.model_copy(
            update={name: getattr(loaded, name) for name in (*facts, "error")}
        )
        if self._serving and self._announcement != before:
            self._say(loaded.error or f"Loaded the new code: {self._graph_names()}.")
            threading.Thread(target=self._try_to_announce, name="flightreel-announce", daemon=True).start()

    def _try_to_announce(self) -> None:
        with suppress(ApiError):  # the next turn does it, and says what is wrong
            self._announce()

    def _announce(self) -> None:
        with self._announcing:
            if (current := self._announcement) is not self._announced:
                self._client.request("PUT", self._path, current.model_dump(mode="json"))
                self._announced = current

    def _graph_names(self) -> str:
        return (
            ", ".join(sorted({graph.name for graph in self._announcement.graphs})) or self._announcement.app
        )
