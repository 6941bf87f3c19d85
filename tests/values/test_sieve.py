"""The sieve spares the rules nearly all text, and none in which they would mask something."""

import random
import re
import string

import pytest

from flightreel import values
from flightreel.values import masking
from flightreel.values.secret_names import FOREIGN_PASSWORD, LAST_WORDS, secrecy
from flightreel.values.sieve import Sieve, TextRule
from tests.values import secret_corpus as corpus

PROSE = "The parcel left on Monday - it should reach you by 14:30, as the well-known carrier says. " * 2
PIECES = [*string.punctuation, *" \t\néİ：x7", "\\n", "%20", "b'", " is ", "Basic ", ""]
ANY_OTHER = TextRule("é", str, beyond_ascii=True)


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


def test_the_signs_of_shapes_commands_links_and_cards_miss_nothing_that_their_rules_find(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "Zx81Lq04Vb72Nm95Rt36")
    values.configure()
    chance, given = random.Random(0), list(texts_with_secrets())
    given += [altered(text, chance) for text in given for _ in range(4)]
    by_words = re.compile("passe|assw|hras|INSERT|identified").search  # such a sign is part of its rule
    for rule in masking.active.sieve.rules:
        if not by_words(rule.sign):
            alone = Sieve([rule, ANY_OTHER])
            masked = [text for text in given if rule.mask(text) != text]
            assert masked, rule.sign
            assert [text for text in masked if alone.mask(text, text.encode()) == text] == []


@pytest.mark.parametrize("redact", [(), "email", "größe"])
@pytest.mark.parametrize("form", ["{}=@@", '{{"{}" : "@@"}}', "<{0}>@@</{0}>"])
def test_a_secrets_name_counts_in_text_as_it_does_for_a_field(form, redact):
    values.configure(redact=redact)
    stems = (*LAST_WORDS, "api_key", "apiKeys", "email", "größe")
    names = [f"{stem}{rest}" for stem in stems for rest in ("", "2", "_prod", "ValueB64")]
    named = [name for name in (*names, *map(str.upper, names)) if secrecy(name, masking.active.names)]
    texts = [PROSE + corpus.filled(form.format(name), corpus.RANDOM) for name in named]
    assert len(texts) > 300
    assert [text[len(PROSE) :] for text in texts if corpus.RANDOM in values.mask_text(text)] == []


def test_ordinary_text_is_read_once(monkeypatch):
    monkeypatch.setattr(masking.active.sieve, "_rules", None)
    record = '{"id": "5f2c9a4412345678e0b1", "url": "https://shop.example/a/long/path?page=2", "task_id": 7}'
    for text in (PROSE, record * 3, "您的包裹已于周一发出。" * 20):
        assert values.mask_text(text) == text


@pytest.mark.parametrize(
    "said", ["senha: @@", "mot de passe est @@", "ŞİFRE: @@", "Пароль: @@", "THE PASSWORD is @@"]
)
def test_a_password_is_found_in_any_language_and_case(said):
    assert corpus.PASSWORD not in values.mask_text(corpus.filled(said, corpus.PASSWORD))


def test_a_long_text_with_half_a_surrogate_pair_is_still_masked():
    text = f"{PROSE}\ud83d password={corpus.PASSWORD}"
    assert corpus.PASSWORD not in values.mask_text(text) + ascii(values.encode(text))
