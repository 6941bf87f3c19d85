"""Where an alert may be sent. A cloud's metadata service hands out credentials, and is link-local."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from flightreel_collector.errors import Invalid

# Where AWS has that service on IPv6, and where Alibaba Cloud has it.
_OTHER_METADATA = (ip_network("fd00:ec2::/32"), ip_network("100.100.100.200/32"))
_NAT64 = ip_network("64:ff9b::/96")
_refusals: ContextVar[list[Invalid] | None] = ContextVar("refusals", default=None)


def check_address(text: str) -> None:
    """Private and loopback addresses pass: a team's own receiver is often there."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = ip_address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if address.is_link_local or any(address in network for network in _OTHER_METADATA):
        raise Invalid(f"Alerts are not sent to {address}, which is a link-local or metadata address.")
    if address.is_multicast or address.is_unspecified:
        raise Invalid(f"Alerts are not sent to {address}, which is no single host's address.")


def addresses_of(host: str) -> list[str]:
    """All of them checked. Empty if the name does not resolve here, as behind a proxy."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    for address in addresses:
        check_address(address)
    return addresses


@contextmanager
def checked_connections() -> Iterator[None]:
    """For a library that looks names up itself: each address is checked as a socket is about to use it."""
    _watch_connections()
    refusals: list[Invalid] = []
    token = _refusals.set(refusals)
    try:
        yield
    finally:
        _refusals.reset(token)
        if refusals:
            raise refusals[0]


@cache
def _watch_connections() -> None:
    sys.addaudithook(_check_connection)


def _check_connection(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "socket.connect" or (refusals := _refusals.get()) is None:
        return
    connecting, place = arguments
    if connecting.family in (socket.AF_INET, socket.AF_INET6):
        try:
            check_address(place[0])
        except Invalid as refusal:
            refusals.append(refusal)
            # As an OSError, so that the library closes its socket.
            raise PermissionError(str(refusal)) from None
