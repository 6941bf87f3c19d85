"""Pictures inside recorded text. Only raster formats count: SVG can hold script, so it stays text."""

import base64
import binascii
import re

from flightreel_collector.errors import Invalid

_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{400}")
# How each format's first bytes read in base64.
_SIGNATURES = {"iVBORw0KGg": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}


def _start(text: str) -> int:
    header = _DATA_URL.match(text)
    return header.end() if header else 0


def is_base64(text: str) -> bool:
    return _BASE64.match(text, _start(text)) is not None


def media_type(text: str) -> str | None:
    start = _start(text)
    if len(text) < 32:
        return None
    return next((kind for signature, kind in _SIGNATURES.items() if text.startswith(signature, start)), None)


def decode(text: object) -> tuple[bytes, str]:
    if not isinstance(text, str) or not (kind := media_type(text)):
        raise Invalid("This value is not a PNG, JPEG, GIF or WebP image.")
    try:
        return base64.urlsafe_b64decode(text[_start(text) :] + "=="), kind
    except (binascii.Error, ValueError) as error:
        raise Invalid("This image is damaged: it is not valid base64.") from error
