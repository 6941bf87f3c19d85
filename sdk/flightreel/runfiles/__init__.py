"""Runs as a file: a header, then each run's spans and its entry, then a count. One JSON document a line."""

from typing import Any

from pydantic import ValidationError

from flightreel.core.errors import UserError

VERSION = 1
MARK = "flightreel"
"""The header's key whose value says what kind of file this is."""


class BadFile(UserError):
    """The text is a sentence that names the file and the cause."""

    @classmethod
    def invalid(cls, where: object, error: ValidationError) -> "BadFile":
        first = error.errors()[0]
        return cls(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}.")


def check_header(header: dict[str, Any], kind: str, name: object) -> None:
    version = header.get("version")
    if type(version) is int and version > VERSION:
        raise BadFile(
            f"{name} has format version {version}, and this flightreel reads up to {VERSION}: upgrade it."
        )
    if header.get(MARK) == "test" != kind:
        raise BadFile(f"{name} is the recording of an exported test, which only pytest can replay.")
    if header.get(MARK) != kind or version != VERSION:
        raise BadFile(f"{name} is not a recording: its header names no known kind and version.")
