"""The sockets of clients that no integration knows: held before their first byte in a step."""

import asyncio
import errno
import os
import socket
import ssl
import sys
from asyncio import selector_events, sslproto
from contextlib import suppress
from typing import Any

from flightreel import calls
from flightreel.calls import names
from flightreel.calls.callers import called_from, callers
from flightreel.core.context_variables import ContextVar
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.fence import closing
from flightreel.fence.disk import allowed
from flightreel.fence.gate import gate, is_own_work, passage, thread_may
from flightreel.fence.kernel.board import Passage
from flightreel.fence.kernel.places import socket_name, unix_socket_name
from flightreel.integrations.effects.effect import Effect, passes_as_read
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep, current_step
from flightreel.schema.replays import Caveat

# Their requests and messages are judged above the socket.
_KNOWN = ("http.client.", "urllib3.", "smtplib.")
_LOGGING = ("logging.handlers.", "debugpy.", "pydevd.", "_pydevd_bundle.")
_POOLS = ("httpcore.", "httpcore2.")
_OURS = ("flightreel.integrations.effects.sockets.", "flightreel.integrations.hooks.")
_LOOPS = ("asyncio.selector_events.", "asyncio.sslproto.", "asyncio.proactor_events.")

_OPENED: Slot[set[str]] = Slot()
"""The addresses that a step has been allowed to reach."""

_for_transport = ContextVar("flightreel.for_transport", default=False)
"""True in a task that one of `calls.transports` started, as anyio starts one to connect."""
_hosts: dict[str, str] = {}
"""The name by which each address was looked up."""
_served: set[Any] = set()
"""Where servers in this process accept connections."""
_pooled: set[Any] = set()
"""The remote ends of live calls. An HTTP pool goes on with them while a response is read."""


def _is_closed() -> bool:
    return gate.closed and this_process.guarded() and not gate.parents_board


def _effect(connection: Any, address: Any) -> Effect | None:
    """What the socket is about to do, unless it may."""
    if not _is_closed():
        return None
    try:
        if connection.getsockname() in _served and address is None:
            return None
        peer = connection.getpeername() if address is None else address
    except OSError:
        if address is None:
            return None  # it is not connected, and will say so
        peer = address
    return _effect_on(peer, is_connected=address is None)


def _effect_on(peer: Any, *, is_connected: bool) -> Effect | None:
    if not (found := _names(peer)):
        return None
    if passage() >= Passage.NETWORK:
        _pooled.add(found[0])
        return None
    if _for_transport.get() or not calls.is_intercepted(Kind.OTHER):
        return None
    if is_own_work() or called_from(*_KNOWN, *_LOGGING):
        return None
    if is_connected and found[0] in _pooled and called_from(*_POOLS):
        return None
    step = current_step()
    if step and found[0] in (step.slots.get(_OPENED) or ()):
        return None
    request = {"address": found[0].removeprefix("socket ")}
    effect = Effect(found[0], request, also=[*found[1:], "socket"], unclassified=True, fixed=True)
    return None if passes_as_read(effect, "Its client is not recorded.") else effect


def _names(peer: Any) -> list[str]:
    if isinstance(peer, str | bytes | os.PathLike):
        return [unix_socket_name(os.fsdecode(peer))] if peer else []  # one of a pair has no name
    if not (isinstance(peer, tuple) and len(peer) > 1 and isinstance(peer[0], str)):
        return []
    host, port = str(peer[0]), peer[1]
    return [] if port == 53 else [socket_name(each, port) for each in (_hosts.get(host, host), host)]


def _step_to_wait_in(effect: Effect) -> LiveStep | None:
    """A client's own thread is in no step. Unless it may be working for a live call, it ends the replay."""
    step, session = current_step(), this_process.replay
    if session and step and not step.ended:
        return step
    if names.naming(effect, allowed()) or called_from("flightreel.calls.running."):
        return None
    if gate.openings:
        if session:
            detail = "A thread outside any step used it while a live call was under way."
            session.note(Caveat(kind="live_call", name=effect.name, detail=detail))
        return None
    if session:
        session.stopped = session.stopped or closing.stopped(
            session, effect.name, "a thread outside any step"
        )
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"A replay does not let {effect.name} through")


def _hold(connection: Any, address: Any = None) -> None:
    if (effect := _effect(connection, address)) and (step := _step_to_wait_in(effect)):
        calls.run(effect, lambda _: None)
        _open(step, effect)


async def _ahold(connection: Any, address: Any = None) -> None:
    if (effect := _effect(connection, address)) and (step := _step_to_wait_in(effect)):
        await calls.arun(effect, lambda _: asyncio.sleep(0))
        _open(step, effect)


def stop_unless_allowed(address: Any) -> None:
    """For a connection that native code is about to make. No approval could open the kernel's part for it."""
    session = this_process.replay
    effect = _effect_on(address, is_connected=False) if _is_closed() else None
    if session and effect and not names.naming(effect, allowed()):
        session.stop(closing.stopped(session, effect.name, "native code"))


def _open(step: LiveStep, effect: Effect) -> None:
    step.slots.setdefault(_OPENED, set()).update(effect.aliases())


def _judged(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What Python has let through, the kernel does too."""
    if not gate.marked:
        return original(*args, **kwargs)
    with thread_may(Passage.EVERYTHING):
        return original(*args, **kwargs)


def _is_loop_at_work() -> bool:
    """A loop only carries on with what was judged when it was handed over."""
    return next(module for module in callers() if not module.startswith(_OURS)).startswith(_LOOPS)


def _sending(original: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    if gate.closed and not _is_loop_at_work():
        name = original.__name__
        addressed = name in ("connect", "connect_ex", "sendto") or (name == "sendmsg" and len(args) > 3)
        only_aims = name.startswith("connect") and connection.type == socket.SOCK_DGRAM
        if not (only_aims or (addressed and _is_making_pair())):
            _hold(connection, args[-1] if addressed and args else None)
    return _judged(original, connection, *args, **kwargs)


def _is_making_pair() -> bool:
    """Windows builds an event loop's own pair of sockets by connecting."""
    return sys.platform == "win32" and "socketpair" in sys._getframe(3).f_code.co_name


def _accept(accept: Any, listener: Any) -> Any:
    connection, address = accept(listener)
    if own := connection.getsockname():
        _served.add(own)
    return connection, address


def _look_up(getaddrinfo: Any, /, host: Any, *args: Any, **kwargs: Any) -> Any:
    found = _judged(getaddrinfo, host, *args, **kwargs)
    if host and this_process.guarded():
        _hosts.update((each[4][0], os.fsdecode(host)) for each in found)
    return found


def _transport_write(write: Any, transport: Any, /, *args: Any, **kwargs: Any) -> Any:
    if gate.closed and not _is_loop_at_work():
        with suppress(AttributeError):  # it has been closed
            address = args[1] if len(args) > 1 else kwargs.get("addr")
            _hold(transport.get_extra_info("socket"), address)
    return write(transport, *args, **kwargs)


async def _loop_send(send: Any, loop: Any, sock: Any, *args: Any, **kwargs: Any) -> Any:
    addressed = send.__name__ in ("sock_connect", "sock_sendto")
    await _ahold(sock, kwargs.get("address", args[-1] if args else None) if addressed else None)
    return await send(loop, sock, *args, **kwargs)


def _create_task(create: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (calls.transports and this_process.guarded() and called_from(*calls.transports)):
        return create(*args, **kwargs)
    token = _for_transport.set(True)
    try:
        return create(*args, **kwargs)
    finally:
        _for_transport.reset(token)


def hooks() -> list[Hook]:
    transports: Any = selector_events
    sending = [
        (socket.socket, "connect connect_ex send sendall sendto sendmsg sendfile", _sending),
        (ssl.SSLSocket, "send write", _sending),
        (ssl.SSLSocket, "do_handshake read unwrap", _judged),
        (socket.socket, "accept", _accept),
        (socket, "getaddrinfo", _look_up),
        (asyncio.BaseEventLoop, "create_task", _create_task),
        (transports._SelectorSocketTransport, "write writelines", _transport_write),
        (transports._SelectorDatagramTransport, "sendto", _transport_write),
        (sslproto._SSLProtocolTransport, "write writelines", _transport_write),
        (selector_events.BaseSelectorEventLoop, "sock_connect sock_sendall sock_sendto", _loop_send),
    ]
    if sys.platform == "win32":
        from asyncio import proactor_events

        sending += [
            (proactor_events._ProactorBaseWritePipeTransport, "write", _transport_write),
            (proactor_events._ProactorDatagramTransport, "sendto", _transport_write),
            (proactor_events.BaseProactorEventLoop, "sock_connect sock_sendall sock_sendto", _loop_send),
        ]
    return [
        Hook(owner, name, wrapper)
        for owner, some, wrapper in sending
        for name in some.split()
        if hasattr(owner, name)
    ]
