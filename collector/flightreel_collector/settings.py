"""What a collector is started with."""

import secrets
from datetime import timedelta
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field

from flightreel_collector.roles import Role

MIB = 1 << 20


def default_database() -> str:
    return f"sqlite:///{user_data_path('flightreel', appauthor=False) / 'flightreel.db'}"


@lru_cache(maxsize=64)
def is_loopback(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    db: str = Field(default_factory=default_database, repr=False)
    host: str = "127.0.0.1"
    port: int = 4380
    grpc_port: int | None = None
    workers: int = 1
    auth: bool = False
    public_url: str | None = None
    retention_age: timedelta | None = None
    retention_bytes: int | None = None
    log_format: Literal["auto", "json", "text"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    deliver_spools: bool = False
    """Whether to deliver what dead processes on this machine left in their spools."""
    spool_key: str = Field(default_factory=secrets.token_hex, repr=False)
    """What it delivers them with. Its workers share it, and it ends with them."""
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)
    oidc_domains: tuple[str, ...] = ()
    oidc_role: Role = Role.VIEWER
    oidc_trust_email: bool = False

    @property
    def sign_in(self) -> bool:
        return bool(self.auth or self.public_url or self.oidc_issuer) or not is_loopback(self.host)

    @property
    def root_path(self) -> str:
        return urlsplit(self.public_url or "").path.rstrip("/")

    @property
    def local_url(self) -> str:
        """Where a process on this machine reaches the collector."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
