"""HTTP that bypasses the recorded libraries: `http.client` used directly."""

from http.client import HTTPConnection
from typing import Any

from flightreel import calls
from flightreel.calls.callers import called_from
from flightreel.integrations.effects.effect import Effect, guarding, passes_as_read
from flightreel.integrations.hooks import Hook
from flightreel.integrations.http.plain import SAFE_METHODS, place
from flightreel.schema.call_rules import UNCLASSIFIED_METHODS


def _putrequest(begin: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    def putrequest(method: str, url: str, *_: Any, **__: Any) -> None:
        port = "" if connection.port in (None, connection.default_port) else f":{connection.port}"
        scheme = "https" if connection.default_port == 443 else "http"
        address = url.partition("?")[0]
        shown, names, _path = place(
            method, address if "://" in url else f"{scheme}://{connection.host}{port}{address}"
        )
        request = {"method": method, "url": shown}
        effect = Effect(names[0], request, also=names, read_only=method in SAFE_METHODS, fixed=True)
        effect.unclassified = method in UNCLASSIFIED_METHODS
        if not passes_as_read(effect, "Its library is not recorded."):
            calls.run(effect, lambda _: None)

    if guarding() and not called_from("flightreel.integrations.http."):
        putrequest(*args, **kwargs)
    return begin(connection, *args, **kwargs)


HOOKS = [Hook(HTTPConnection, "putrequest", _putrequest)]
