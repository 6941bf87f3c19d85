"""Removes secrets from text and from named fields, by the default rules and those of `redact=`."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from flightreel.core.spanformat import Json
from flightreel.values.markers import LOSSY, MASK, MASKED, TYPE, VALUE, tag_of
from flightreel.values.secret_names import (
    LAST_WORDS,
    Secrecy,
    last_word,
    looks_like_credential,
    normalise,
    secrecy,
)
from flightreel.values.secret_shapes import (
    LONG_WORD,
    WORD_BYTES,
    mask_private_keys,
    mask_shapes,
    mask_url_passwords,
    openings,
)

Rule: TypeAlias = str | re.Pattern[str] | Callable[..., Any]
Redact: TypeAlias = Rule | Iterable[Rule] | None

_LONGEST_NAME = 60
_MOST_ARGUMENTS = 64
_SHORT_TEXT = 100
"""Up to this length, a harmless text is remembered: names, roles and addresses recur in every step."""
_MOST_REMEMBERED = 4096
_FOLD = bytes(range(256)).lower().replace(b":", b"=")
_PADDING = b" \t\"'\\"
_NAME_BACKWARDS = re.compile(r"[ \t]*[\"']?\\?([\w.-]+)")
_SEPARATOR = re.compile(r"[:=]")
_ASSIGNED = re.compile(
    r"""[ \t]*(?:
        b?"(?P<double>(?:[^"\\\n]|\\.)*)" | b?'(?P<single>(?:[^'\\\n]|\\.)*)' | \\"(?P<escaped>[^"\n]*?)\\"
      | (?P<base64>/[\w+/]{16,}=+)
      | (?:(?P<scheme>(?i:bearer|basic|token|apikey|api-key|key|bot))[ ])?
        (?P<bare>[^\s"'\\&,;<>()\[\]{}$=/:][^\s"'\\&,;<>()\[\]{}]*+)(?![(\[])
    )""",
    re.VERBOSE,
)
_COOKIES = re.compile(r"""[ \t]*(?P<all>[\w.-]+=[^\s"'\\;]*(?:; ?[\w.-]+=[^\s"'\\;]*)+)""")
_OPTION = re.compile(
    r"""--([A-Za-z][\w-]{1,60}+)(?: +|["'], ?(?=["']))(?P<quote>["']?)(?![-$<{\[])([^\s"'\\]+)"""
)
_SECRET_CLOSING_TAG = re.compile(r"</[\w:.-]++(?i:(?<=word)|(?<=key)|(?<=token)|(?<=secret))>")
_ELEMENT = re.compile(r"<(?:\w{1,20}:)?([\w.-]{1,60})(?: [^<>]{0,300}+)?>([^<>]{1,2000}+)</")
_CODE = re.compile(
    r"None|null|[Tt]rue|[Ff]alse|str|string|bytes|SecretStr|required|optional|\*+|[a-z_]+(?:\.[A-Za-z_]+)+"
)
_PLACEHOLDER = re.compile(r"\$?\{+[\w. ]*\}+|<[\w -]+>")


class Masker:
    def __init__(self, redact: Redact = None) -> None:
        self.names: tuple[str, ...] = ()
        self.openings = openings()
        self.harmless: set[str] = set()
        self.patterns: list[re.Pattern[str]] = []
        self.text_hooks: list[Callable[[str], Any]] = []
        self.field_hooks: list[Callable[[str, Any], Any]] = []
        if redact is not None:
            for rule in redact if isinstance(redact, Iterable) and not isinstance(redact, str) else [redact]:
                self._add(rule)
        self.reads_all_text = bool(self.patterns or self.text_hooks)
        words = {*LAST_WORDS, *map(last_word, self.names)}
        endings = b"|".join(b"(?<=%s=)" % re.escape(word.encode()) for word in sorted(words))
        self._secret_assignment = re.compile(rb"=(?:(?<=[\w.-]key=)|(?<=[\w.-]keys=)|%s)" % endings).search

    def _add(self, rule: Rule) -> None:
        if isinstance(rule, str) and re.fullmatch(r"[\w.\- ]+", rule):
            self.names += (normalise(rule),)
        elif isinstance(rule, str | re.Pattern):
            try:
                pattern = re.compile(rule)
                pattern.search("")
            except (re.error, TypeError) as error:
                raise ValueError(
                    f"redact: {rule!r} is neither a field name nor a text pattern: {error}"
                ) from None
            self.patterns.append(pattern)
        elif callable(rule):
            parameters = inspect.signature(rule).parameters.values()
            required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
            (self.field_hooks if len(required) == 2 else self.text_hooks).append(rule)
        else:
            raise TypeError(f"redact takes field names, patterns and functions, not {rule!r}")

    def text(self, text: str, utf8: bytes, *, hooks: bool = True) -> str:
        """`text` without its secrets. `utf8` is the same text, in which the quick checks look."""
        given, short = text, len(text) <= _SHORT_TEXT
        if short and text in self.harmless:
            return text
        if (word := (words := utf8.translate(WORD_BYTES)).find(LONG_WORD)) >= 0:
            text = mask_shapes(text, words, word, self.openings)
        if (
            "-" in text and "--" in text[text.find("-") : text.rfind("-") + 1]
        ):  # one character is found faster
            text = _OPTION.sub(self._without_value, mask_private_keys(text))
        if "<" in text and (self.names or _SECRET_CLOSING_TAG.search(text)):
            text = _ELEMENT.sub(self._without_value, text)
        if ":" in text or "=" in text:
            if "@" in text:
                text = mask_url_passwords(text)
            if self._secret_assignment(_leads(utf8).translate(_FOLD, _PADDING)):
                text = self._mask_assignments(text)
        if self.reads_all_text:
            for pattern in self.patterns:
                parts = text.split(MASK)
                text = MASK.join(pattern.sub(lambda found: MASK if found[0] else "", part) for part in parts)
            for hook in self.text_hooks if hooks else ():
                text = _through(hook, text)
        elif short and text is given and text.isascii() and MASK not in text:
            if len(self.harmless) > _MOST_REMEMBERED:
                self.harmless.clear()
            self.harmless.add(text)
        return text

    def _without_value(self, found: re.Match[str]) -> str:
        """For `--password x` and `<password>x</password>`: the first group names the last."""
        last = found.re.groups
        level, value = secrecy(found[1], self.names), found[last]
        if not level or MASK in value or _PLACEHOLDER.fullmatch(value):
            return found[0]
        # `--password PASSWORD` and `the --password option` are help, not a command.
        doubtful = found.re is _OPTION and not found["quote"]
        if doubtful and normalise(value) == normalise(found[1]):
            return found[0]
        if not (
            looks_like_credential(value)
            if level is Secrecy.LIKELY
            else not doubtful or _could_be_secret(value)
        ):
            return found[0]
        return (
            found.string[found.start() : found.start(last)]
            + MASK
            + found.string[found.end(last) : found.end()]
        )

    def _mask_assignments(self, text: str) -> str:
        """Masks `password=x` and `"api_key": "x"`, as in a query, a header, a repr or JSON."""
        pieces: list[str] = []
        done = 0
        for separator in _SEPARATOR.finditer(text):
            at = separator.start()
            lead = text[max(done, at - 60) : at]
            name = _NAME_BACKWARDS.match(lead[::-1])
            level = secrecy(name[1][::-1], self.names) if name else None
            if not (name and level):
                continue
            word = name[1][::-1].lower()
            assigned = _COOKIES.match(text, at + 1) if word.endswith("cookie") else None
            if not assigned:
                assigned = _ASSIGNED.match(text, at + 1)
                tight = separator[0] == "=" and lead[-1] != " "
                if not (
                    assigned and _is_secret(word, level, assigned, tight=tight or _is_setting(lead, assigned))
                ):
                    continue
            begin, end = assigned.span(assigned.lastgroup or 0)
            pieces += text[done:begin], MASK
            done = end
        return "".join([*pieces, text[done:]])

    def named_by(self, fields: Mapping[Any, Any]) -> str | None:
        """The secret's name, if these are like `{"name": "password", "value": ...}`."""
        name = fields.get("name")
        if type(name) is not str:
            name = fields.get("key")
        return name if type(name) is str and len(name) < _LONGEST_NAME and secrecy(name, self.names) else None

    def named_items(self, items: Sequence[Any]) -> list[tuple[int, str, Secrecy]]:
        """The places that the item before gives away: in a header's pair, or after `--password`."""
        found = []
        for at, item in enumerate(items[: min(len(items) - 1, _MOST_ARGUMENTS)], 1):
            if type(item) in (str, bytes) and len(item) < _LONGEST_NAME:
                name = item if type(item) is str else item.decode("latin-1")
                is_option = name.startswith("--") and type(items[at]) is str and items[at][:1] != "-"
                if (is_option or len(items) == 2) and (level := secrecy(name, self.names)):
                    # `("password", "email")` is two names.
                    found.append(
                        (at, name, level if is_option or level is Secrecy.CHOSEN else Secrecy.LIKELY)
                    )
        return found

    def field(self, name: str, level: Secrecy | None, json: Json) -> Json:
        """The encoded value of a field, without what its name gives away."""
        if level is not None:
            word = name.lower()
            if word == "auth" and _is_login(json):
                json = {**json, VALUE: [json[VALUE][0], {TYPE: MASKED}]}
            elif word == "pwd" and not (isinstance(json, str) and json.startswith(("/", "~"))):
                level = Secrecy.CERTAIN  # unless it is the working directory
            opens = level is Secrecy.CERTAIN or "credential" in word or word == "cookies"
            json = _mask_field(json, level, opens=opens)
        for hook in self.field_hooks:
            if isinstance(json, str | int | float):
                json = _through(hook, name, json)
        return {TYPE: MASKED} if json == MASK else json


def _leads(utf8: bytes) -> bytes:
    """Of prose, which has few colons, only what precedes them."""
    if len(utf8) < 400 or b"=" in utf8:
        return utf8
    *leads, rest = utf8.split(b":", 6)
    return b":".join([*[lead[-60:] for lead in leads], rest if b":" in rest else b""])


def _through(hook: Callable[..., Any], *arguments: Any) -> Any:
    """A hook's answer for its last argument. What it changes is labelled; if it fails, nothing is kept."""
    try:
        result = hook(*arguments)
        if type(result) is type(arguments[-1]) and result == arguments[-1]:
            return result
        str.encode(result)  # only well-formed text can stand in for a value
    except Exception:
        return MASK
    return str(result) if MASK in result else result + MASK


def _is_setting(lead: str, assigned: re.Match[str]) -> bool:
    """A line of YAML such as `password: x`, where even a plain word is meant."""
    _, newline, name = lead.rpartition("\n")
    name, colon = name.lstrip(" -"), assigned.string[assigned.start() - 1] == ":"
    alone = assigned.string[assigned.end() : assigned.end() + 1] in ("", "\r", "\n")
    return bool(newline and colon and alone and name.isidentifier() and (name.islower() or name.isupper()))


def _is_login(json: Json) -> bool:
    """`auth=(user, password)`, as HTTP clients take it."""
    return tag_of(json) == "tuple" and [type(item) for item in json[VALUE]] == [str, str]


def _could_be_secret(word: str) -> bool:
    return looks_like_credential(word.rstrip(".!?")) or (len(word) > 5 and any(map(str.isdigit, word)))


def _is_secret(name: str, level: Secrecy, assigned: re.Match[str], *, tight: bool) -> bool:
    value = assigned[assigned.lastgroup or 0]
    if not value or MASK in value or _PLACEHOLDER.fullmatch(value):
        return False
    if level is Secrecy.CHOSEN:
        return True
    if assigned["scheme"]:
        return not (value.isalpha() and value.islower())
    if assigned["bare"] and (value.lower() == name or _CODE.fullmatch(value)):
        return False
    if assigned["base64"]:
        return True
    if level is Secrecy.LIKELY and name != "pwd":
        return looks_like_credential(value)
    # After `Password: ` or `password = `, a bare word is more often prose or code.
    if assigned["bare"] and not tight:
        return _could_be_secret(value)
    return True


def _mask_field(json: Json, level: Secrecy, *, opens: bool) -> Json:
    tag = tag_of(json)
    if json is None or json == "" or tag in LOSSY:
        return json
    if level is Secrecy.CHOSEN:
        return {TYPE: MASKED}
    if isinstance(json, list):
        return [_mask_field(item, level, opens=opens) for item in json]
    if isinstance(json, dict):
        if tag in ("bytes", "bytearray", "str", "int", "uuid") and level is Secrecy.CERTAIN:
            return {TYPE: MASKED}
        if tag and VALUE in json:
            return {**json, VALUE: _mask_field(json[VALUE], level, opens=opens)}
        if not opens:
            return json
        # What `secrets` holds may be ordinary, and a tool's schema for `password` is.
        return {
            key: item if key.startswith("$") else _mask_field(item, Secrecy.LIKELY, opens=True)
            for key, item in json.items()
        }
    if level is Secrecy.CERTAIN:
        return json if isinstance(json, bool | float) else {TYPE: MASKED}
    return {TYPE: MASKED} if isinstance(json, str) and looks_like_credential(json) else json


active = Masker()


def note_environment() -> None:
    """From now on, the secrets that the environment holds are masked wherever they turn up."""
    active.openings, active.harmless = openings(), set()


def mask_text(text: str) -> str:
    """The text with a visible marker in place of each secret."""
    return active.text(text, text.encode(errors="replace"))
