import socket
import time


def until(condition, timeout=60, message=None):
    """The first truthy value of `condition`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out: {message() if message else condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
