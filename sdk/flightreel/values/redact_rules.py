"""Ready-made rules for `init(redact=...)`."""

import re
from dataclasses import dataclass

EMAILS = re.compile(
    r"(?:(?<![\w.+\\%-])|(?<=\\[nrt]))[\w.+-]{1,64}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,24}",
    re.A,
)
PHONE_NUMBERS = re.compile(
    r"(?:(?<![\w+.-])(?<!\d:)|(?<=\\[nrt]))(?:\+\d[\d ().-]{6,18}\d"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}"
    r"|\d{3} \d{3} \d{4}|0\d{1,4}[ /-]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .]\d\d){4}|1[3-9]\d{9})(?!\w|[:.-]\d)",
    re.A,
)
PERSONAL_DETAILS = (EMAILS, PHONE_NUMBERS, "phone", "phone_number", "mobile_number", "telephone")


@dataclass(frozen=True)
class Payloads:
    names: tuple[str, ...]


def payload_of(*names: str) -> Payloads:
    """A rule that keeps out what the nodes or tools of these names are given, return and raise."""
    if not names or not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"payload_of takes the names of nodes or tools, not {names!r}")
    return Payloads(names)
