"""Connections to the collector: direct, or through the proxy that the environment names."""

import os
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote

import urllib3


class OwnPool:
    """Marks a pool whose requests are never the application's."""


def pool_for(endpoint: str, **options: Any) -> urllib3.PoolManager:
    """Raises ValueError if the endpoint or its proxy is no usable address."""
    manager = _manager_for(endpoint, **options)
    manager.pool_classes_by_scheme = {
        scheme: type(pool.__name__, (pool, OwnPool), {})
        for scheme, pool in manager.pool_classes_by_scheme.items()
    }
    return manager


def _manager_for(endpoint: str, **options: Any) -> urllib3.PoolManager:
    target = urllib3.util.parse_url(endpoint)
    address = _proxy_of(target)
    if target.scheme == "https" and not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        import ssl

        import truststore

        # OpenSSL's own store is empty in some builds of Python, such as python.org's for macOS.
        options["ssl_context"] = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if address is None:
        return urllib3.PoolManager(retries=False, **options)
    try:
        proxy = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
        headers = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
        return urllib3.ProxyManager(
            proxy._replace(auth=None).url, proxy_headers=headers, retries=False, **options
        )
    except ValueError:
        # Its text is not repeated: it may hold a password.
        raise ValueError(f"{target.scheme}_proxy".upper() + " is not an http:// or https:// URL") from None


def _proxy_of(target: urllib3.util.Url) -> str | None:
    if _is_loopback(target.host or "") or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib import request  # only now, since importing it loads the integration that records it

    return (
        None if request.proxy_bypass(target.netloc or "") else request.getproxies().get(target.scheme or "")
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return host == "localhost"
