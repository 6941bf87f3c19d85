"""Removes secrets from text and from named fields, by the default rules and those of `redact=`."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json
from flightreel.values import logprobs, secret_fields, secret_memory
from flightreel.values.markers import LOSSY, MASK, MASKED, TYPE, VALUE, tag_of
from flightreel.values.redact_rules import Payloads
from flightreel.values.secret_environment import Environment
from flightreel.values.secret_layouts import LAYOUT_RULES
from flightreel.values.secret_memory import KnownSecrets, remember
from flightreel.values.secret_names import (
    LAST_WORDS,
    PLACEHOLDER,
    QUALIFIERS,
    Secrecy,
    fits,
    last_word,
    looks_like_credential,
    normalise,
    secrecy,
)
from flightreel.values.secret_phrases import COMMAND_RULE, PHRASE_RULES, spans_rule
from flightreel.values.secret_shapes import ONE_WORD, mask_private_keys, openings, shape_rule, url_secrets
from flightreel.values.sieve import Sieve, TextRule, any_of

Rule: TypeAlias = str | re.Pattern[str] | Callable[..., Any] | Payloads
Redact: TypeAlias = Rule | Iterable[Rule | Iterable[Rule]] | None

_SHORT_TEXT = 100
"""Up to this length, a harmless text is remembered: names, roles and addresses recur in every step."""
_LONG_TEXT = 2**16
"""Up to this length, its hash is: instructions and earlier messages recur in every prompt and turn."""
_MOST_REMEMBERED = 4096
_MOST_HASHES = 2**15
_PADDING = r"""[ \t"'\\]*"""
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
_ELEMENT = re.compile(r"<(?:\w{1,20}:)?([\w.-]{1,60})(?: [^<>]{0,300}+)?>([^<>]{1,2000}+)</")
_CODE = re.compile(
    r"None|null|[Tt]rue|[Ff]alse|str|string|bytes|SecretStr|required|optional|\*+|[a-z_]+(?:\.[A-Za-z_]+)+"
)
_LOGPROB = re.compile(r"""[^{}]{0,200}?["']log_?[pP]rob""")


class Masker:
    def __init__(self, redact: Redact = None) -> None:
        self.names: tuple[str, ...] = ()
        self.withheld: frozenset[str] = frozenset()
        """The names of the steps whose payloads are kept out."""
        self.harmless: set[str] = set()
        self.harmless_hashes: set[int] = set()
        self.patterns: list[re.Pattern[str]] = []
        self.text_hooks: list[Callable[[str], Any]] = []
        self.field_hooks: list[Callable[[str, Any], Any]] = []
        if redact is not None:
            self._add(redact)
        self.forget_environment()
        self.reads_all_text = bool(self.patterns or self.text_hooks)

    def forget_environment(self) -> None:
        self._environment = Environment()
        self._environment.has_new_secrets()
        self._index_environment()

    def notice_environment(self) -> None:
        if self._environment.has_new_secrets():
            self._index_environment()

    def _index_environment(self) -> None:
        """One long word is looked for in long words only, which costs prose nothing."""
        secrets = self._environment.secrets.copy()
        words = set(filter(ONE_WORD.fullmatch, secrets))
        self.openings = openings(words)
        self.other_secrets = KnownSecrets(secrets - words) if secrets - words else None
        self.sieve = Sieve(self._default_rules())
        self.harmless, self.harmless_hashes = set(), set()

    def _default_rules(self) -> list[TextRule]:
        words = any_of({*LAST_WORDS, *map(last_word, self.names)})
        name = f"(?:{words}|[a-z0-9_.-]{_PADDING}keys?)(?:[_.-]?(?:[0-9]|{QUALIFIERS}))*"
        name = f"(?i:{name})" if self.names else f"(?i-u:{name})"
        return [
            shape_rule(self.openings),
            TextRule("-----BEGIN ", mask_private_keys),
            TextRule("--[A-Za-z]", partial(_OPTION.sub, self._without_value)),
            COMMAND_RULE,
            TextRule("</" if self.names else f"{name}>", partial(_ELEMENT.sub, self._without_value)),
            spans_rule(r"://[^ \n/]*[:@]", url_secrets),
            *LAYOUT_RULES,
            TextRule(f"{name}{_PADDING}[:=]", self._mask_assignments),
            *PHRASE_RULES,
        ]

    def _add(self, rule: Any) -> None:
        if isinstance(rule, Payloads):
            self.withheld |= set(rule.names)
        elif isinstance(rule, Iterable) and not isinstance(rule, str):
            for each in rule:
                self._add(each)
        elif isinstance(rule, str) and re.fullmatch(r"[\w.\- ]+", rule):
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
            parameters = signature_of(rule).parameters.values()
            required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
            (self.field_hooks if len(required) == 2 else self.text_hooks).append(rule)
        else:
            raise TypeError(f"redact takes field names, patterns and functions, not {rule!r}")

    def text(self, text: str, utf8: bytes, *, hooks: bool = True) -> str:
        """`text` without its secrets. `utf8` is the same text, which the sieve reads."""
        given, short, hashes = text, len(text) <= _SHORT_TEXT, self.harmless_hashes
        is_hashed = not short and len(text) <= _LONG_TEXT
        if (short and text in self.harmless) or (is_hashed and hash(text) in hashes):
            return text
        if self.other_secrets:
            text = self.other_secrets.mask(text)
            utf8 = utf8 if text is given else text.encode(errors="replace")
        text = self.sieve.mask(text, utf8)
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
        elif is_hashed and text is given and not ("[" in text and MASK in text):
            if len(hashes) > _MOST_HASHES:
                hashes.clear()
            hashes.add(hash(text))
        return text

    def by_rules(self, text: str) -> str:
        return self.text(text, text.encode(errors="replace"))

    def _without_value(self, found: re.Match[str]) -> str:
        """For `--password x` and `<password>x</password>`: the first group names the last."""
        last = found.re.groups
        level, value = secrecy(found[1], self.names), found[last]
        if not level or MASK in value or PLACEHOLDER.fullmatch(value):
            return found[0]
        # `--password PASSWORD` and `the --password option` are help, not a command.
        doubtful = found.re is _OPTION and not found["quote"]
        if doubtful and normalise(value) == normalise(found[1]):
            return found[0]
        is_plain = level in (Secrecy.CHOSEN, Secrecy.CERTAIN)
        if not (fits(level, value) and not (is_plain and doubtful and not _could_be_secret(value))):
            return found[0]
        remember(value)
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
            if word == "token" and _LOGPROB.match(text, end):
                continue
            remember(text[begin:end])
            pieces += text[done:begin], MASK
            done = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def field(self, name: str, level: Secrecy | None, json: Json) -> Json:
        """The encoded value of a field, without what its name gives away."""
        if level is Secrecy.SPELLED:
            if json and tag_of(json) not in LOSSY:
                logprobs.mask(json, mask_text)
        elif level is not None:
            word = name.lower()
            if word == "auth" and _is_login(json):
                remember(json[VALUE][1])
                json = {**json, VALUE: [json[VALUE][0], {TYPE: MASKED}]}
            elif word == "pwd" and not (isinstance(json, str) and json.startswith(("/", "~"))):
                level = Secrecy.CERTAIN  # unless it is the working directory
            opens = (
                level is Secrecy.CERTAIN
                or "credential" in word
                or word.endswith(("cookies", "tokens", "keys"))
            )
            json = secret_fields.mask_field(json, level, opens=opens)
        for hook in self.field_hooks:
            if isinstance(json, str | int | float):
                json = _through(hook, name, json)
        return {TYPE: MASKED} if json == MASK else json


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
    if not value or MASK in value or PLACEHOLDER.fullmatch(value):
        return False
    if level is Secrecy.CHOSEN:
        return True
    if level in (Secrecy.CODE, Secrecy.GENERATED):
        return fits(level, value.rstrip("."))
    if assigned["scheme"]:
        return not (value.isalpha() and value.islower())
    if assigned["bare"] and (value.lower() == name or _CODE.fullmatch(value)):
        return False
    if assigned["base64"]:
        return True
    if level is Secrecy.LIKELY and name != "pwd":
        return fits(level, value)
    # After `Password: ` or `password = `, a bare word is more often prose or code.
    if assigned["bare"] and not tight:
        return _could_be_secret(value)
    return True


active = Masker()


def mask_text(text: str) -> str:
    """The text with a visible marker in place of each secret, those that this run has masked included."""
    active.notice_environment()
    memory = secret_memory.current()
    if memory is None:
        return active.by_rules(text)
    known = memory.version
    masked = memory.mask(text, active.by_rules)
    if memory.learned == known:
        return masked
    memory.settle()  # the text may repeat a secret that it has just given away
    return memory.mask(text, active.by_rules)


def mask_texts(texts: Sequence[str]) -> list[str]:
    """As `mask_text`, where any of them may give away a secret that an earlier one holds."""
    active.notice_environment()
    masked = list(map(active.by_rules, texts))
    memory = secret_memory.current()
    if memory:
        memory.settle()
    if not (memory and memory.version):
        return masked
    return [
        memory.mask(text, active.by_rules) if memory.mask(text) != text else by_rules
        for text, by_rules in zip(texts, masked, strict=True)
    ]


def mask_rows(columns: Sequence[str], rows: Json) -> Json:
    """Encoded rows, each a list or a tuple, without the cells that their column's name gives away."""
    levels = secret_fields.secret_columns(list(columns), active.names)
    return secret_fields.mask_rows(rows, levels) if levels else rows


def was_masked(value: str) -> bool:
    """Whether `value` is part of something that the current run has masked so far, or holds it."""
    memory = secret_memory.current()
    return bool(memory and memory.overlaps(value))
