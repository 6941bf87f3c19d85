"""Open pages and idle runners, as the requests that they keep waiting on a collector."""

import asyncio
import secrets
import threading
from collections import Counter
from contextlib import suppress

import httpx

from flightreel.core import versions
from flightreel.schema.replays import POLL_SECONDS
from tests.support.waiting import until


class Crowd:
    """Half of the streams watch the list of runs, and half watch `run_id`."""

    def __init__(self, url, run_id, headers=None, streams=200, runners=50):
        self._url, self._headers = url, headers
        self._queries = [{"run": run_id} if number % 2 else {"runs": "true"} for number in range(streams)]
        self._runners = [f"/api/v1/runner/runners/{secrets.token_hex(16)}" for _ in range(runners)]
        self.events = Counter()
        """For each stream, how often it was told to look."""
        self.polling = set()
        self.failure = None
        self._thread = threading.Thread(target=asyncio.run, args=(self._run(),), daemon=True)

    def wait_for(self, condition):
        until(lambda: self.failure or condition(), 120)
        assert not self.failure, repr(self.failure)

    def __enter__(self):
        self._thread.start()
        self.wait_for(lambda: len(self.events) + len(self.polling) == len(self._queries) + len(self._runners))
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self._thread.join()

    async def _run(self):
        self._task = asyncio.current_task()
        try:
            with suppress(asyncio.CancelledError):
                async with asyncio.TaskGroup() as group:
                    for number, query in enumerate(self._queries):
                        group.create_task(self._watch(number, query))
                    for path in self._runners:
                        group.create_task(self._idle(path))
        except Exception as error:
            self.failure = error

    def _client(self):
        """One each, since a pool of hundreds of connections is slow to search."""
        options = {"headers": self._headers, "timeout": 120, "trust_env": False, "verify": False}
        return httpx.AsyncClient(base_url=self._url, **options)

    async def _watch(self, number, query):
        async with self._client() as client, client.stream("GET", "/live", params=query) as response:
            async for line in response.raise_for_status().aiter_lines():
                if line.startswith("event: run"):
                    self.events[number] += 1
        raise ConnectionError("A stream ended.")

    async def _idle(self, path):
        async with self._client() as client:
            while True:
                answer = await client.post(f"{path}/poll", params={"wait": POLL_SECONDS}, json={})
                if answer.status_code == 404:  # Unknown, so it announces itself, as a runner does.
                    said = {"name": "idle", "app": "idle", "version": versions.own()}
                    answer = await client.put(path, json=said)
                answer.raise_for_status()
                self.polling.add(path)
