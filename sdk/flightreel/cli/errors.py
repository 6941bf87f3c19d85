"""Which errors are the user's to mend. They end a command with one sentence and exit status 2."""

from pydantic import ValidationError

from flightreel.cli import Refusal
from flightreel.client import ApiError
from flightreel.core.errors import AppError
from flightreel.runfiles import BadFile
from flightreel.schema.recorded_run import NoSuchStep
from flightreel.testing.exporting import NotExportable
from flightreel.text import terminal
from flightreel.values import InvalidValue


def as_refusal(error: Exception) -> Refusal | None:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return Refusal(terminal.plain(f"{'.'.join(map(str, first['loc']))}: {first['msg']}"))
    if isinstance(error, ApiError | AppError | BadFile | InvalidValue | NoSuchStep | NotExportable):
        return Refusal(terminal.plain(str(error)))
    return None
