"""Reads a file of JSON documents one at a time, however they are laid out on lines."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from flightreel.runfiles import BadFile

MAX_DOCUMENT = 2**28
"""Characters."""

_CHUNK = 2**20
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
_HALF_A_WORD = re.compile(r"[\w\\.+-]{0,12}")  # what a cut can leave of a number, a keyword or an escape


def documents(path: Path) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts. An outermost array stands for its items."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for line, document in _parsed(file, path):
                yield from ((line, item) for item in (document if type(document) is list else [document]))
    except EOFError:
        raise BadFile(f"{path} is cut short: its compressed data ends early.") from None
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise BadFile(f"{path} is cut short: it ends inside a character.") from None
        raise BadFile(f"{path} is not a recording: it is not UTF-8 text.") from None
    except (OSError, zlib.error) as error:
        raise BadFile(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _parsed(file: TextIO, path: Path) -> Iterator[tuple[int, Any]]:
    decode = json.JSONDecoder().raw_decode
    text, at, line = "", 0, 1
    while True:
        start = _SPACE.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        if text[start : start + 1] not in "{[":
            raise BadFile(f"{path} is not a recording: line {line} does not start a JSON object.")
        try:
            document, at = decode(text, start)
        except json.JSONDecodeError as error:
            place = line + text.count("\n", start, error.pos)
            invalid = BadFile(f"{path} is damaged or cut short at line {place}: not JSON ({error.msg}).")
            if not (_HALF_A_WORD.fullmatch(text, error.pos) or error.msg.startswith("Unterminated string")):
                raise invalid from None
            if len(text) - start > MAX_DOCUMENT:
                raise BadFile(
                    f"{path}, line {line}: one document is over {MAX_DOCUMENT >> 20} MiB."
                ) from None
            if more := file.read(max(_CHUNK, len(text) - start)):
                text, at = text[start:] + more, 0
            elif start == len(text):
                return
            else:
                raise BadFile(f"{path} is cut short: it ends at line {place}, inside a JSON value.") from None
        except (RecursionError, ValueError):
            raise BadFile(
                f"{path}, line {line}: a value is nested too deeply, or a number too long."
            ) from None
        else:
            yield line, document
            line += text.count("\n", start, at)
