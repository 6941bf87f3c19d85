"""The SDK's settings. Arguments of `init()` beat the environment, which beats the defaults."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flightreel.core import faults, project
from flightreel.core.lazy import cached_property

DEFAULT_ENDPOINT = "http://127.0.0.1:4380"
DEFAULT_SPOOL_MB = 1024


@dataclass(frozen=True)
class Settings:
    endpoint: str = DEFAULT_ENDPOINT
    api_key: str | None = None
    named_service: str | None = None
    """The service, only if the user named it."""
    named_version: str | None = None
    environment: str | None = None
    read_only: tuple[str, ...] = ()
    replay_context: Callable[..., Any] | None = None
    options: tuple[str, ...] | None = None
    """Those arguments of `init()` that a replay needs too, by name. None before `init()`."""
    propagate_to: tuple[str, ...] = ()
    sample_rate: float = 1.0
    record_rows: bool = True
    record_logs: bool = True
    debug: bool = False
    disabled: bool = False

    @cached_property
    def service(self) -> str:
        return self.named_service or project.default_service()

    @cached_property
    def code_version(self) -> str | None:
        return self.named_version or project.git_commit()

    def __repr__(self) -> str:
        return f"Settings(endpoint={self.endpoint!r}, service={self.service!r})"


_given: dict[str, Any] = {}
_current: Settings | None = None


def current() -> Settings:
    """Before `init()`, what the environment says now."""
    return _current or _read()


def update(**given: Any) -> Settings:
    """Take fields of `Settings`. One that is None keeps what an earlier call gave."""
    global _current
    _given.update({name: value for name, value in given.items() if value is not None})
    _current = _read()
    return _current


def spool_folder() -> Path:
    if named := _variable("SPOOL"):
        return Path(named).expanduser().absolute()
    import platformdirs

    try:
        return platformdirs.user_data_path("flightreel", appauthor=False) / "spool"
    except RuntimeError:  # a container's user may have no home
        import tempfile

        return Path(tempfile.gettempdir()) / "flightreel-spool"


def spool_limit() -> int:
    """In bytes."""
    return int(_number("SPOOL_MB", DEFAULT_SPOOL_MB, highest=1e9) * 2**20)


def clean_endpoint(endpoint: str) -> str:
    """The collector's base URL, also from the OTLP URL that other exporters ask for."""
    return endpoint.strip().rstrip("/").removesuffix("/v1/traces")


def _read() -> Settings:
    fields = {
        "endpoint": _variable("ENDPOINT"),
        "api_key": _variable("API_KEY"),
        "named_service": _variable("SERVICE"),
        "named_version": _variable("CODE_VERSION"),
        "environment": _variable("ENVIRONMENT"),
        "propagate_to": tuple((_variable("PROPAGATE_TO") or "").replace(",", " ").split()),
        "sample_rate": _number("SAMPLE_RATE", 1.0, highest=1),
        "disabled": (_variable("DISABLED") or "0").lower() not in ("0", "false", "no", "off"),
        "record_rows": (_variable("RECORD_ROWS") or "1").lower() in ("1", "true", "yes", "on"),
        "record_logs": (_variable("RECORD_LOGS") or "1").lower() in ("1", "true", "yes", "on"),
        **_given,
    }
    fields["endpoint"] = clean_endpoint(fields["endpoint"] or DEFAULT_ENDPOINT)
    fields["api_key"] = (fields["api_key"] or "").strip() or None
    return Settings(**fields)


def _variable(name: str) -> str | None:
    return os.environ.get(f"FLIGHTREEL_{name}", "").strip().removeprefix("\ufeff") or None


def _number(name: str, default: float, *, highest: float) -> float:
    text = _variable(name)
    if text is None:
        return default
    try:
        if 0 <= float(text) <= highest:
            return float(text)
    except ValueError:
        pass
    faults.warn_once(
        "FLIGHTREEL_%s must be a number from 0 to %d, not %r. Using %s.", name, highest, text, default
    )
    return default
