"""A served error comes with its cause, which code may test to tell one network fault from another."""

from contextlib import suppress
from typing import Any

from flightreel import values
from flightreel.core.spanformat import EXIT_EXCEPTION, Json

_EXIT_CAUSE = "cause"


def recorded(error: BaseException | None) -> dict[str, Any]:
    """Part of a step's exit."""
    if not isinstance(error, Exception):
        return {}
    cause = error.__cause__
    return {EXIT_EXCEPTION: error} | ({_EXIT_CAUSE: cause} if isinstance(cause, Exception) else {})


def restored(exit: dict[str, Json]) -> Exception | None:
    """Raises ValueError if it does not fit today's code. A cause that does not is left out."""
    if not exit.get(EXIT_EXCEPTION):
        return None
    error = values.decode(exit[EXIT_EXCEPTION])
    if not isinstance(error, Exception):
        raise ValueError("it is not an exception")
    if _EXIT_CAUSE in exit:
        with suppress(ValueError, TypeError):
            error.__cause__ = values.decode(exit[_EXIT_CAUSE])
    return error
