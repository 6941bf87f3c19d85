"""uvloop runs all its tasks in one native thread, so the kernel cannot tell a live call's from the rest."""

from typing import Any

import uvloop

from flightreel.integrations.effects.sockets import stop_unless_allowed
from flightreel.integrations.hooks import Hook


def _by_host(connect: Any, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("protocol_factory", "host", "port"), args, strict=False)) | kwargs
    stop_unless_allowed((given.get("host"), given.get("port")))
    return connect(loop, *args, **kwargs)


def _by_address(parameter: str, position: int, name: str) -> Hook:
    def check(connect: Any, loop: Any, /, *args: Any, **kwargs: Any) -> Any:
        stop_unless_allowed(args[position] if len(args) > position else kwargs.get(parameter))
        return connect(loop, *args, **kwargs)

    return Hook(uvloop.Loop, name, check)


HOOKS = [
    Hook(uvloop.Loop, "create_connection", _by_host),
    _by_address("path", 1, "create_unix_connection"),
    _by_address("address", 1, "sock_connect"),
    _by_address("remote_addr", 2, "create_datagram_endpoint"),
]
