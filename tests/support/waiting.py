import os
import socket
import time
from contextlib import suppress
from itertools import count, islice

_BLOCK = 2500
_first = 12_000 + _BLOCK * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 8)
# Suites that run side by side start far apart.
_turns = count(os.getpid() * 997)


def until(condition, timeout=60, message=None):
    """The first truthy value of `condition`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out: {message() if message else condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def free_port():
    """One that nobody else is given: the kernel hands out higher ones, and each worker has its own."""
    for turn in islice(_turns, _BLOCK):
        port = _first + turn % _BLOCK
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError(f"no free port from {_first} to {_first + _BLOCK}")
