"""Both rates of the default rules: secrets that are stored, and data that is altered."""

import orjson

from flightreel import values
from flightreel.recording import frames
from flightreel.recording.cache import ValueCache
from flightreel.recording.circumstances import Circumstances
from flightreel.recording.payload_expansion import Texts
from flightreel.schema.large_values import LargeValues, among
from flightreel.values.secret_memory import SecretMemory
from flightreel.values.verbatim import is_verbatim
from tests.values import secret_corpus as corpus


def recordings(value):
    """By the encoder, by the run's cache, and by the short cut for what came from the wire."""
    cache, texts = ValueCache(SecretMemory(), Circumstances()), Texts()
    payload, _ = cache.payloads("step", value, None)
    for frame in cache.pending:
        _, length, _, _ = frames.HEADER.unpack_from(frame)
        body = frame[frames.HEADER.size :]
        texts.define(body[:length], body[length:], whole_value=False)
    outline = orjson.loads(texts.expand(payload))
    large = LargeValues(among({name: text.decode() for name, text in texts.large}))
    return [values.encode(value), *large.in_each([[outline]])[0], *([value] * is_verbatim(value))]


def test_no_secret_of_the_corpus_is_stored():
    stored = [
        form
        for secret, form in corpus.FORMS
        if any(
            secret[-6:] in str(json) or secret[:6] in str(json)
            for json in recordings(corpus.filled(form, secret))
        )
    ]
    assert not stored, f"{len(stored)} of {len(corpus.FORMS)}: {stored}"


def test_what_is_masked_is_left_alone_by_a_second_pass():
    texts = [
        values.mask_text(corpus.filled(form, secret)) for secret, form in corpus.FORMS if type(form) is str
    ]
    assert [values.mask_text(text) for text in texts] == texts


def test_no_ordinary_value_of_the_corpus_is_altered():
    given = [*corpus.ORDINARY, *corpus.blobs()]
    altered = [str(json)[:300] for value in given for json in recordings(value) if json != value]
    assert not altered, f"{len(altered)} recordings of {len(given)} values: {altered}"


def test_rows_are_masked_by_their_columns():
    rows = values.mask_rows(["id", "api_key"], values.encode([(1, "x"), (2, None)]))
    assert values.decode(rows) == [(1, values.MASK), (2, None)]
