"""Where an alert may be sent. A cloud's metadata service hands out credentials, and is link-local."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network

from flightreel_collector.errors import Invalid

# Where AWS has that service on IPv6, and where Alibaba Cloud has it.
_OTHER_METADATA = (ip_network("fd00:ec2::/32"), ip_network("100.100.100.200/32"))
_NAT64 = ip_network("64:ff9b::/96")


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
