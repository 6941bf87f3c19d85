"""Finds secrets that their surroundings in a text give away: a command, a statement, a sentence, a table."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator

from flightreel.values.markers import MASK
from flightreel.values.secret_memory import remember
from flightreel.values.secret_names import (
    FOREIGN_PASSWORD,
    PLACEHOLDER,
    RECOVERY_WORDS,
    TYPED_SECRET,
    fits,
    is_recovery_phrase,
    secrecy,
)
from flightreel.values.sieve import TextRule, any_of

Span = tuple[int, int]

_QUOTED = r"""(?:\\"([^"\n]{1,500}?)\\"|"((?:[^"\\\n]|\\.){1,500})"|'((?:[^'\\\n]|\\.|''){1,500})')"""
_ARGUMENT = rf"""(?:{_QUOTED}|([^\s"'\\$-][^\s"'\\]{{0,500}}))"""
_GAP = r"""(?: +|=|["'], ?(?=["']))"""  # between arguments, also in the repr of a list
_TARGET = r"""\\?["'](?:selector|element|label|field|locator|target|placeholder)\\?["']: ?\\?["']"""
_FIELD = rf"[^\n{{}}]{{0,60}}?(?i:{TYPED_SECRET})"
_TYPED = r"""\\?["'](?:text|value)\\?["']: ?"""

# In each pattern, the last group that took part is the secret.
_COMMANDS = {
    ("curl", "wget", "http"): (
        rf"""(?:curl|wget|https? )[^|;]{{0,1000}}?[ "'](?:-[a-zA-Z]{{0,4}}[uUa]"""
        rf"""|--(?:proxy-)?user|--auth){_GAP}?"""
        r"""(?:"[^\s:"]{0,99}:([^"\n]+?)\\?"|'[^\s:']{0,99}:([^'\n]+)'|[^\s:"']{0,99}:(?!//)([^\s"'\\]+))"""
    ),
    ("mysql", "mariadb"): rf"""(?:mysql|mariadb)[^|;\n]{{0,300}}?[ "']-p(?!["'][,\]]){_ARGUMENT}""",
    ("sshpass", " login", "'login", "mongo"): (
        r"""(?:sshpass|(?:docker|podman|az|oc|registry)["', ]+login|mongo(?:sh|dump|restore)?\b)"""
        rf"""[^|;\n]{{0,300}}?(?<=[ "'])-p{_GAP}{_ARGUMENT}"""
    ),
    ("redis-cli",): rf"""redis-cli[^|;\n]{{0,300}}?[ "']-a{_GAP}{_ARGUMENT}""",
    ("sqlcmd",): rf"""sqlcmd[^|;\n]{{0,300}}?[ "']-P{_GAP}{_ARGUMENT}""",
}
_TYPING = ("fill(", "type(", "eys(", "ially(")
_NEAR_PASSWORD = (
    (
        ("'",),
        r"(?i:(?:user|role|login|subscription|set)\b[^;\n]{0,200}?\bpassword(?: ?\(| for \S+ ?=| ?=)?"
        r"|= ?password ?\(|password\w{0,5} ?= ?(?:crypt|md5|sha[12]?)\() ?[EN]?"
        r"'((?:[^'\n]|''){1,500})'",
    ),
    (_TYPING, rf"""(?:fill|type|send_keys|sendKeys)\(\s*["']{_FIELD}[^\n,]{{0,60}}, ?{_QUOTED}"""),
    (
        _TYPING,
        rf"(?i:passw)[^\n()]{{0,60}}\)\s*\.(?:fill|type|send_keys|sendKeys|press_sequentially)\({_QUOTED}",
    ),
    (('":', "':"), rf"{_TARGET}{_FIELD}[^{{}}]{{0,200}}?{_TYPED}{_QUOTED}"),
    (('":', "':"), rf"{_TYPED}{_QUOTED}(?=[^{{}}]{{0,200}}?{_TARGET}{_FIELD})"),
    (("<input ",), rf"""<input (?=[^<>]{{0,500}}?type=\\?["']?password)[^<>]{{0,500}}?\bvalue={_QUOTED}"""),
    (("machine ",), r"\bmachine \S+\s+login \S+\s+password (\S+)"),
)
"""Each pattern is slow, and cannot match a text that has none of the pieces before it."""
_IDENTIFIED = re.compile(
    rf"(?i:identified (?:with \w+ )?(?:by|as) (?:password )?){_QUOTED}"
    r"|IDENTIFIED BY (?!PASSWORD|RANDOM)([\w$#]+)"
)
_SQL_SETTING = re.compile(
    r"(?:`(\w{1,60})` ?= ?|[(,]\s{0,40}((?ai:secret|\w{1,40}_(?:token|key))) )'((?:[^'\n]|''){1,2000})'"
)
"""MySQL's quoted column, and an option of DuckDB's `CREATE SECRET` or `ATTACH`."""
_ACCOUNT = re.compile(r"(?i:\b(?:(?:create|alter) (?:user|role)|grant)\b)")
_SENTENCE = re.compile(
    rf"(?:(?i:passw(?:or[dt]|d)|passphrase)(?: (?:for|of) \S+(?: \S+)?)?"
    r"(?: (?:is|was|will be|to|ist|lautet)(?: now)?:?)? "
    rf"|(?i:{FOREIGN_PASSWORD})\\?[\"']?"
    r"(?: ?[:=\uff1a]|[\u662f\u4e3a\u70ba\u306f\ub294 ][:\uff1a]?| (?:es|est|\u00e9)) ?)"
    r"""\\?["'`]?([!#-&(-+\--\[\]-_a-~]{4,200})"""
)
_NO_PASSWORD = re.compile(
    r"[A-Za-z][a-z]*(?:[-/_.][A-Za-z]+)*|[A-Z_]+|\d{1,5}(?:[-+]\d*)?(?:-[a-z]+)?|\d{4}-\d\d-\d\d.*|[(\[{<$*=/].*"
    r"|\w+://.*|[\w.]+[(\[].*|.*@\w+\.\w+|(?i:sha|md|argon|pbkdf|base|utf|aes)-?\d+\w*|[A-Z]?[a-z]+(?:[A-Z][a-z]+)+"
)
_RECOVERY = re.compile(
    r"(?i:(?:seed|recovery|secret|backup|wallet)[ _]?phrase|mnemonic)(?: is| was)?[^\w\n]{0,5}\s*"
    rf"({RECOVERY_WORDS.pattern})\b"
)
_OAUTH_CODE = re.compile(r"""(?<![\w-])code(?:=|\\?["']: ?\\?["'])([\w%.~/#-]{6,2000})""")
_OAUTH = re.compile(
    r"authorization_code|redirect_uri|(?:callback|cb|oauth2?|auth/\w+)/?\?|[?&]code=[\w%.~/-]{12,}&state="
)
_REJECTED = re.compile(
    r"(?m)^([\w.]{1,100})\n  [^\n]{0,500}?input_value=(?:'(.*?)'|\"(.*?)\"|(\d+)), input_type="
)
_INSERT = re.compile(r"(?i:insert\s+(?:or \w+ )?into\s+\S+?\s*\(([^()]{1,2000})\)\s*values\s*)(?=\()")
_LITERAL = re.compile(
    r"""\s*(?:[bEN]?'((?:[^'\\]|''|\\.)*)'|"([^"]*)"|((?:[^,()']|\([^()]*\))*))[^,()]*([,)])"""
)
_NEXT_ROW = re.compile(r"\s*,\s*\(|\]?(?: RETURNING [^\n]*)?\s*\[parameters: \[?\(")
_PARAMETER = re.compile(r"\?|%s|[$:]\w+|%\(\w+\)s|NULL|DEFAULT|\w+\(.*")
_HEADER = re.compile(r"(?m)^[\w \"|,;\t-]{0,500}?(?i:passw)[\w \"|,;\t-]{0,500}(?=\r?\n)")

_CARD = re.compile(
    r"[2-6](?<![\w.+/%-].)\d{3}(?:\d{11,12}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})"
    r"(?![\w/]|[.-]\d| \d{4}[ -]\d{4})",
    re.ASCII,
)
_ISSUER = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|3[068]\d{12}")
_OTHER_NUMBER = re.compile(
    r"(?i:order|tracking|invoice|imei|serial|ticket|ref(?:erence)?|[_\b]id|\bid)\W{0,4}(?:n\w+\W{0,4})?$"
)


def without(text: str, spans: Iterable[Span]) -> str:
    """`text` with a marker in place of each span, whose content the run then remembers."""
    pieces, done = [], 0
    for begin, end in sorted(spans):
        secret = text[begin:end]
        if begin >= done and secret and MASK[:11] not in secret and not PLACEHOLDER.fullmatch(secret):
            remember(secret)
            pieces += [text[done:begin], MASK]
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def spans_rule(sign: str, find: Callable[[str], Iterable[Span]], *, beyond_ascii: bool = False) -> TextRule:
    return TextRule(sign, lambda text: without(text, find(text)), beyond_ascii)


def in_commands(text: str) -> Iterator[Span]:
    for programs, pattern in _COMMANDS.items():
        if any(program in text for program in programs):
            yield from _found(pattern, text, lambda secret: not secret.startswith("$"))


def is_card_number(digits: str) -> bool:
    """By its issuer's prefix and length, and its check digit."""
    if not _ISSUER.fullmatch(digits):
        return False
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(digits[::-1])) % 10 == 0


def _found(pattern: str | re.Pattern[str], text: str, counts: Callable[[str], bool] = bool) -> Iterator[Span]:
    for found in re.finditer(pattern, text):
        begin, end = found.span(found.lastindex or 0)
        if pattern is _SENTENCE:  # its full stop is not the password's
            end = begin + len(text[begin:end].rstrip(".;:?)]}>"))
        if counts(text[begin:end]):
            yield begin, end


def could_be_password(word: str) -> bool:
    return len(word) > 5 and not _NO_PASSWORD.fullmatch(word.rstrip("!"))


def _near_password(text: str) -> Iterator[Span]:
    for pieces, pattern in _NEAR_PASSWORD:
        if any(map(text.__contains__, pieces)):
            yield from _found(pattern, text)
    yield from _in_sentences(text)
    if "\n" in text:
        yield from _in_tables(text)


def _recovery_phrases(text: str) -> Iterator[Span]:
    return _found(_RECOVERY, text, is_recovery_phrase)


def _in_sentences(text: str) -> Iterator[Span]:
    return _found(_SENTENCE, text, could_be_password)


def _identified(text: str) -> Iterable[Span]:
    return _found(_IDENTIFIED, text) if _ACCOUNT.search(text) else ()


def _sql_settings(text: str) -> Iterator[Span]:
    for found in _SQL_SETTING.finditer(text):
        if is_secret(found[1] or found[2], found[3]):
            yield found.span(3)


def _oauth_codes(text: str) -> Iterable[Span]:
    if not _OAUTH.search(text):
        return ()
    return _found(_OAUTH_CODE, text, lambda code: not re.fullmatch("[a-z_.]+", code))


def is_secret(name: str, value: str) -> bool:
    level = secrecy(name.strip(' \t\n"`[]'), ())
    return level is not None and fits(level, value)


def _cards(text: str) -> Iterator[Span]:
    for found in _CARD.finditer(text):
        lead = text[max(0, found.start() - 30) : found.start()]
        if is_card_number(re.sub("[ -]", "", found[0])) and not _OTHER_NUMBER.search(lead):
            yield found.span()


def _rejected(text: str) -> Iterator[Span]:
    """pydantic's errors name the field on the line above its value."""
    for found in _REJECTED.finditer(text):
        if is_secret(found[1], found[found.lastindex or 0]):
            yield found.span(found.lastindex or 0)


def _inserted(text: str) -> Iterator[Span]:
    """The values of secret columns: in the statement, or in the parameters that SQLAlchemy adds."""
    for statement in _INSERT.finditer(text):
        columns, at, column = statement[1].split(","), statement.end() + 1, 0
        while column < len(columns) and (literal := _LITERAL.match(text, at)):
            group = next(group for group in (1, 2, 3) if literal[group] is not None)
            if is_secret(columns[column], literal[group]) and not (
                group == 3 and _PARAMETER.fullmatch(literal[3])
            ):
                yield literal.span(group)
            at, column = literal.end(), column + 1
            if literal[4] == ")":
                if not (row := _NEXT_ROW.match(text, at)):
                    break
                at, column = row.end(), 0


def _in_tables(text: str) -> Iterator[Span]:
    """CSV and Markdown: the cells below a secret's name, for as long as lines have as many cells."""
    done = 0
    for header in _HEADER.finditer(text):
        delimiter = max("|\t;,", key=header[0].count)
        names = header[0].split(delimiter)
        if header.start() < done or len(names) < 2 or any(len(name.split()) > 3 for name in names):
            continue
        if delimiter in ",;" and (f"{delimiter} " in header[0] or not names[-1]):  # prose, or code
            continue
        done = text.index("\n", header.end()) + 1
        while done < len(text):
            end = found if (found := text.find("\n", done)) >= 0 else len(text)
            try:
                cells = next(csv.reader([text[done:end]], delimiter=delimiter))
            except csv.Error:
                break
            if len(cells) != len(names):
                break
            for name, cell in zip(names, (cell.strip() for cell in cells), strict=True):
                spelled = cell if text.find(cell, done, end) >= 0 else cell.replace('"', '""')
                if (at := text.find(spelled, done, end)) >= 0:
                    done = at + len(spelled)
                    if cell.strip("-:") and is_secret(name, cell):
                        yield at, done
            done = end + 1


COMMAND_RULE = spans_rule(r"""[ "']-[A-Za-z-]""", in_commands)
PHRASE_RULES = (
    spans_rule("assw|ASSW", _near_password),
    spans_rule("hras|HRAS|nemonic|NEMONIC", _recovery_phrases),
    spans_rule(f"(?i-u:{any_of(filter(str.isascii, FOREIGN_PASSWORD.split('|')))})", _in_sentences),
    # `re` takes the Turkish letters for an `i` when it ignores case.
    spans_rule(f"(?i:{FOREIGN_PASSWORD.replace('i', '[iİı]')})", _in_sentences, beyond_ascii=True),
    spans_rule("INSERT|insert ", _inserted),
    spans_rule("identified |IDENTIFIED", _identified),
    spans_rule("` ?= ?'|(?i-u:secret|_token|_key) '", _sql_settings),
    spans_rule("input_value=", _rejected),
    spans_rule(r"""code(?:=|\\?["']: ?\\?["'])""", _oauth_codes),
    spans_rule("(?:^|[^A-Za-z0-9_.+/%-])[2-6](?:[ -]?[0-9]){13}", _cards),
)
