"""What one step has masked stays masked in the whole run, and a chosen step's payload stays out."""

import json

import orjson
import pydantic
import pytest
import sqlalchemy

from flightreel import PERSONAL_DETAILS, payload_of, values
from flightreel.recording import replaying, start_step
from flightreel.values import MASK, budget


@pytest.fixture(autouse=True)
def default_settings():
    yield
    values.configure(redact=())


def record(input, work):
    """The spans of a run whose root is given `input` and does `work`, as text."""
    spans = []
    with replaying("1" * 32, attributes={}, service="shop", sink=spans):
        with start_step("graph", "root", input) as root:
            try:
                output = work()
            except Exception as error:
                output = error
        root.fail(output) if isinstance(output, Exception) else root.finish(output)
    return b"".join(span.SerializeToString() for span in spans).decode(errors="replace")


def call(name, input, output):
    start_step("tool", name, input).finish(output)


class Signup(pydantic.BaseModel):
    name: int
    other: str = pydantic.Field(max_length=2)
    missing: int


def insert(secret):
    with sqlalchemy.create_engine("sqlite://").connect() as connection:
        connection.execute(sqlalchemy.text("INSERT INTO nowhere VALUES (:a)"), {"a": secret})


@pytest.mark.parametrize("secret", ["Wq7zk", "Wq7z pa'ss\"é&\\Yv9k", "Wq7z" + "xk3" * 150 + "Yv9k"], ids=len)
@pytest.mark.parametrize(
    "work",
    [
        lambda secret: Signup(name="a name that is long enough to be shortened", other=secret),
        insert,
        lambda secret: f"GET /login?password={secret}" if len(secret) > 5 else None,
        lambda secret: {}[f"password={secret}"],
        lambda secret: int(secret[:150] if len(secret) < 150 else "0"),
        lambda secret: call("login", {"body": json.dumps([secret])}, f"Refused {secret!r}"),
        lambda secret: values.Encoded(values.encode([secret])),
    ],
)
def test_a_value_that_was_masked_once_stays_masked(secret, work):
    stored = record(
        {"before": [f"use '{secret}'"] * 9, "password": secret, "city": "Oslo"}, lambda: work(secret)
    )
    assert "Wq7z" not in stored and "Yv9k" not in stored and "Oslo" in stored


@pytest.mark.parametrize("given", [48_213_977, "48213977"])
def test_a_masked_number_stays_masked_as_an_integer(given):
    stored = record(
        {"password": given}, lambda: call("check", {"typed": 48_213_977}, [48_213_977, 48_213_978])
    )
    assert "48213977" not in stored and "48213978" in stored


def test_a_secret_is_forgotten_with_its_run_and_a_word_is_not_masked_in_prose():
    stored = record(
        {"password": "tiger", "secret": pydantic.SecretStr("Wq7zYv9k")}, lambda: "a tiger: Wq7zYv9k"
    )
    assert f"a tiger: {MASK}" in stored
    assert "Wq7zYv9k" in record(None, lambda: "Wq7zYv9k")


def test_a_text_that_is_stored_already_stays_equal_to_its_copies():
    def work():
        call("login", {"password": "Wq7zYv9k"}, "Welcome, Wq7zYv9k")
        return ["Log in with Wq7zYv9k"]

    stored = record(["Log in with Wq7zYv9k"], work)
    assert stored.count("Log in with Wq7zYv9k") == stored.count("Wq7zYv9k") == 2


def test_a_draw_can_be_told_to_lie_behind_a_masked_value():
    stored = record({"otp": "492817"}, lambda: [values.was_masked("492817"), values.was_masked("492818")])
    assert "[true,false]" in stored


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("WEATHER_KEY", "{}", "Hq4nT8zR1cW6yB3mK9sD"),
        ("SMTP_PASSWORD", "{}", "Wq7z$#(Yv9k!"),
        ("DATABASE_URL", "postgresql://app:{}@db/shop", "Wq7zYv9k1"),
    ],
)
def test_a_variable_that_is_set_during_a_run_is_masked(monkeypatch, name, value, secret):
    def work():
        monkeypatch.setenv(name, value.format(secret))
        return f"signed with {secret}"

    assert f"signed with {MASK}" in record(None, work)


def test_personal_details_are_masked_by_one_rule():
    values.configure(redact=[PERSONAL_DETAILS, "iban"])
    details = "kim.lee+a@example.co.uk", "+44 20 7946 0958", "(202) 555-0143", "020 7946 0958", "13812345678"
    assert {values.mask_text(f"Reach {detail}.") for detail in details} == {f"Reach {MASK}."}
    ordinary = "On 2026-01-02 at 10:30:00+01:00, 192.168.100.1000 sent 1234567 bytes to @kim for 1 200 000"
    assert values.mask_text(ordinary) == ordinary


def test_a_chosen_steps_payload_is_kept_out_with_all_inside_it():
    values.configure(redact=payload_of("look_up"))

    def work():
        with start_step("tool", "look_up", {"patient": "Ann Lee"}, entry={"state": "Ann Lee"}) as step:
            call("query", "Ann Lee", "asthma since 2019")
        step.finish({"finding": "asthma since 2019"}, exit={"state": "Ann Lee"})
        call("weather", "Oslo", "Tell them: asthma since 2019")
        error = LookupError("No chart for " + "Ann Lee".upper())
        start_step("tool", "look_up", None).fail(error)
        raise error

    stored = record(None, work)
    assert not [text for text in ("Ann Lee", "ANN LEE", "asthma") if text in stored]
    assert all(text in stored for text in ("look_up", "query", "LookupError", "Oslo", f"Tell them: {MASK}"))


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        lambda parts: dict(enumerate(parts)),
        lambda parts: {f"k{n}": parts[n * 20 : n * 20 + 20] for n in range(10)},
        lambda parts: {f"k{n}": "".join(parts[n * 20 : n * 20 + 20]) for n in range(10)},
        lambda parts: [{"page": part.encode()} for part in parts],
    ],
)
def test_a_value_far_past_the_limit_keeps_only_its_start_however_it_is_divided(monkeypatch, make):
    monkeypatch.setattr(budget, "MAX_SIZE", 100_000)
    parts = [f"w{n:03} " * 600 for n in range(200)]
    value = {"parts": make(parts), "small": "kept"}
    stored = record(value, lambda: [value, parts[-1]][1:])
    assert 3_000 < len(stored) < 40_000 and '"small":"kept"' in stored
    assert orjson.dumps([parts[-1]]).decode() in stored  # cut from one value, and whole in the next


@pytest.mark.parametrize(("count", "kept"), [(30, 30), (50, 33)])
def test_a_value_near_the_limit_keeps_all_the_parts_that_fit(monkeypatch, count, kept):
    monkeypatch.setattr(budget, "MAX_SIZE", 100_000)
    stored = record({"parts": [f"<{n:03}>" + "word " * 599 for n in range(count)]}, lambda: None)
    assert [n for n in range(count) if f"<{n:03}>" in stored] == list(range(kept))
