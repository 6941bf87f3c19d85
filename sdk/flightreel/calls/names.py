"""How `allow`, `stubs` and `read_only` name calls."""

from collections.abc import Iterable

from flightreel.calls.call import Call
from flightreel.core import settings
from flightreel.core.spanformat import Kind
from flightreel.schema import call_rules


def naming(call: Call, patterns: Iterable[str]) -> str | None:
    return call_rules.naming(call.aliases(), patterns)


def is_read_only(call: Call) -> bool:
    if call.read_only:
        return True
    return call.kind is not Kind.MODEL and naming(call, settings.current().read_only) is not None
