"""The sieve spares the rules nearly all text, and none in which they would mask something."""

import random
import re
import string

import pytest

from flightreel import values
from flightreel.values import masking
from flightreel.values.secret_names import FOREIGN_PASSWORD, LAST_WORDS
from tests.values import secret_corpus as corpus

PROSE = "The parcel left on Monday - it should reach you by 14:30, as the well-known carrier says. " * 2
PIECES = [*string.punctuation, *" \t\néİ：x7", "\\n", "%20", "b'", " is ", "Basic ", ""]


def texts_with_secrets():
    yield from (str(corpus.filled(form, secret)) for secret, form in corpus.FORMS)
    for start in masking.active.openings:
        for rest in (corpus.RANDOM * 2, "a1" * 16, "Q7" * 8, f"1/{corpus.RANDOM}", f"{corpus.RANDOM}.eyJx.y"):
            yield from (f"{lead}{start}{rest}" for lead in ("", "?", "\\n", "%20", "12345678"))
    names = (
        *LAST_WORDS,
        *FOREIGN_PASSWORD.split("|"),
        "ŞİFRE",
        "api_key",
        "API key",
        "header value",
        "email",
    )
    for name in names:
        for form in (
            "{}=@@",
            '"{}": "@@"',
            "{} was @@",
            "--{} @@",
            "<{0}>@@</{0}>",
            "['{}', b'@@']",
            "{}: Basic @@",
        ):
            yield corpus.filled(form.format(name), corpus.RANDOM)
    yield f"-----BEGIN PRIVATE KEY-----\n{corpus.RANDOM}"
    yield f"https://{corpus.RANDOM}@git.example/repo"


def altered(text, chance):
    """Mostly between words, where the rules allow for more than one spelling."""
    at = chance.choice([found.start() for found in re.finditer(r"\W|\b|$", text)])
    text = text[:at] + chance.choice(PIECES) + text[at + chance.randrange(2) :]
    return chance.choice((str, str, str, str.upper, str.lower))(text)


@pytest.mark.parametrize("redact", [(), "email"])
def test_whatever_the_rules_would_mask_gets_through(redact, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "Zx81Lq04Vb72Nm95Rt36")
    values.configure(redact=redact)
    masker, chance = masking.active, random.Random(0)
    may_hold_secret, given = masker._new_sieve(), list(texts_with_secrets())
    given += [altered(text, chance) for text in given for _ in range(4)]
    masked = [text for text in given if masker._by_default_rules(text, text.encode()) != text]
    assert len(masked) > 2000
    assert [text for text in masked if not may_hold_secret(text.encode())] == []


def test_ordinary_text_is_read_once(monkeypatch):
    monkeypatch.setattr(masking.Masker, "_by_default_rules", None)
    record = '{"id": "5f2c9a4412345678e0b1", "url": "https://shop.example/a/long/path?page=2", "task_id": 7}'
    for text in (PROSE, record * 3, "您的包裹已于周一发出。" * 20):
        assert values.mask_text(text) == text


def test_a_long_text_with_half_a_surrogate_pair_is_still_masked():
    text = f"{PROSE}\ud83d password={corpus.PASSWORD}"
    assert corpus.PASSWORD not in values.mask_text(text) + ascii(values.encode(text))
