"""Which errors are the user's to mend, and the one sentence that says each."""

from pydantic import ValidationError

from flightreel.core.errors import UserError
from flightreel.text import terminal


def sentence_for(error: Exception) -> str | None:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return terminal.plain(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    return terminal.plain(str(error)) if isinstance(error, UserError) else None
