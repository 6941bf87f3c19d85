"""Finds a secret beside its name where no plain `:` or `=` parts them: in markup, code and escaped text."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from flightreel.values.secret_phrases import Span, could_be_password, is_secret, spans_rule

_NAME_ENDING = r"(?i-u:passw(?:or[dt]|d)|pwd|secret|key|token)"
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,60}+)"
_WORD = r"(?P<value>[^\s`\"'|]{1,500})"
_STRING = r"""(?P<quote>["'])(?P<value>[^\n"']{1,500})(?P=quote)"""
_END_OF_LINE = r"[ \t\r]*(?:\n|\Z)"

_LAYOUTS = {
    # os.environ["API_KEY"] = "x", 'password' => 'x', password := "x" and setPassword("x")
    r"""["']\] ?=""": rf"""{_NAME}["']\] ?= ?{_STRING}""",
    r"""["']? ?(?:=>|:=)""": rf"""{_NAME}["']? ?(?:=>|:=) ?{_STRING}""",
    r"""\(["']""": rf"set_?(?P<name>\w{{1,30}})\({_STRING}\)",
    # **Password:** x, and | Password | x |
    r":\*\*|\*\*:": rf"\*\*(?P<name>[\w .-]{{1,60}})(?::\*\*|\*\*:) `?{_WORD}",
    r" +\|": rf"(?m)^\| (?P<name>[\w .-]{{1,60}}?) +\| `?{_WORD}`? +\|{_END_OF_LINE}",
    # YAML's value on the next line, and Kubernetes' variables
    r":(?: [|>]-?)?\r?\n ": rf"{_NAME}:(?: [|>]-?)?\r?\n +{_WORD}(?<!:){_END_OF_LINE}",
    r"""["']?\r?\n +value: """: rf"""name: ["']?{_NAME}["']?\r?\n +value: ["']?{_WORD}""",
    # <add key="ApiKey" value="x"/>, and a multipart form
    r"""["'] value=""": rf"""(?:name|key)=["']{_NAME}["'] value={_STRING}""",
    r'"\r\n\r\n': rf'name="{_NAME}"\r\n\r\n(?P<value>[^\r\n]{{1,500}})',
    # JSON in HTML or in a URL, and one query in another
    "&quot;:": rf"&quot;{_NAME}&quot;: ?&quot;(?P<value>[^\n]{{1,500}}?)&quot;",
    "%22%3A": r"%22(?P<name>[\w.-]{1,60})%22%3A(?:%20|\+)?%22(?P<value>\S{1,500}?)%22",
    "%3D": r"(?:%26|%3F|(?<![\w%.-]))(?P<name>[\w.-]{1,60}+)%3D(?P<value>(?:(?!%26)[\w%.~+-]){1,500})",
}
"""By what follows the name."""
_SIGNING_IN = r"""(?:auth=|Auth|\.login)\(["']"""
_USER_AND_PASSWORD = re.compile(rf"""{_SIGNING_IN}[^\n"']{{0,99}}["'], ?{_STRING}\)""")
_SPOKEN = "(?:PIN|CV[VC]|OTP)(?: code| number)? is"
_SPOKEN_CODE = re.compile(rf"\b{_SPOKEN}:? (\d{{3,8}})\b(?![.,-]\d| digits)")


def _beside_its_name(text: str) -> Iterator[Span]:
    for separator, pattern in _LAYOUTS.items():
        for found in re.finditer(pattern, text) if re.search(separator, text) else ():
            value = unquote(found["value"])
            if could_be_password(value.rstrip(".,;")) and is_secret(found["name"], value):
                yield found.span("value")


def _after_a_user(text: str) -> Iterator[Span]:
    found = _USER_AND_PASSWORD.finditer(text)
    return (each.span("value") for each in found if could_be_password(each["value"]))


def _spoken_codes(text: str) -> Iterator[Span]:
    return (found.span(1) for found in _SPOKEN_CODE.finditer(text))


LAYOUT_RULES = (
    spans_rule(f"{_NAME_ENDING}(?:{'|'.join(_LAYOUTS)})", _beside_its_name),
    spans_rule(_SIGNING_IN, _after_a_user),
    spans_rule(_SPOKEN, _spoken_codes),
)
