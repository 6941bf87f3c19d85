import json
import re
from dataclasses import dataclass

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from pydantic import SecretStr

from flightreel import values
from flightreel.values import MASK

RANDOM = "Zx81Qm4Tt7Lp0Vb3Nc6Hd9Kf2Wg5Yj8Rs1Ue4Aa7"
KEY = f"sk-proj-{RANDOM}"


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "db_password",
        "apiKey",
        "X-Api-Key",
        "OPENAI_API_KEY",
        "client_secret",
        "secret",
        "token",
        "access_token",
        "github_token",
        "Authorization",
        "Cookie",
        "aws_secret_access_key",
        "private_key",
        "_api_key",
        "credentials",
        "OPENAI_KEY",
        "db_pass",
        "password2",
        "password_confirmation",
        "user[password]",
        "API_KEY_PROD",
        "SecretString",
    ],
)
def test_a_secret_is_masked_by_its_field_name(name):
    assert values.encode({name: "c0ffee-77", "city": "Paris"}) == {name: {"$type": "masked"}, "city": "Paris"}


@pytest.mark.parametrize(
    "data",
    [
        {
            "max_tokens": 100,
            "token_count": 5,
            "tokens": ["a1b2c3d4e5"],
            "token_type": "bearer",
            "prompt_tokens": 1,
        },
        {
            "next_page_token": RANDOM,
            "pageToken": RANDOM,
            "idempotency_key": RANDOM,
            "cache_key": RANDOM,
            "key": RANDOM,
        },
        {
            "token": "Hello",
            "eos_token": "<|endoftext|>",
            "cookie": "chocolate chip",
            "authorization": "approved",
        },
        {
            "password": None,
            "api_key": "",
            "has_password": "yes",
            "secret": True,
            "secretary": "Ann",
            "author": "Bo",
        },
        {"properties": {"password": {"type": "string", "title": "Password", "description": "The new one"}}},
        {"credentials": ["MD", "PhD"], "fields": ("password", "email"), "pass": "yes"},
        {"routes": {"reset_password": "reset_node"}, "scores": {"password": 0.9}, "pwd": "/srv/app"},
        {"name": "city", "value": RANDOM, "public_key": RANDOM, "page_token_2": RANDOM},
        {"command": ["psql", "--password", "--host", "db"], "required": ["password", "email"]},
    ],
)
def test_ordinary_data_is_left_alone(data):
    assert values.decode(values.encode(data)) == data


@pytest.mark.parametrize(
    "template",
    [
        "Incorrect API key provided: sk-{}.",
        "line\\nsk-ant-api03-{}",
        "ghp_{}",
        "token is Bearer {}",
        "https://files.example.com/a?X-Amz-Signature={}",
        "xoxb-{}",
        "sk_live_{}",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        "curl -H 'Authorization: Bearer {}'",
        "authorization: Basic {}",
        "postgresql://app:{}@db.internal/shop",
        "redis://:p@{}@cache:6379",
        "postgresql://app:p@s/{}@db.internal/shop",
        "postgresql://app:p/s@{}@db/shop",
        "https://example.com/v1?q=tea&api_key={}&page=2",
        "https://example.com/v1?key={}",
        '{{"user": "ann", "password": "a b {}"}}',
        '"{{\\"password\\": \\"{}\\"}}"',
        "Settings(client_secret='{}')",
        "DB_PASSWORD={}",
        "my password: {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "密钥是sk-{}，请保密",
        "Incorrect API key provided: {}.",
        "Invalid token '{}'",
        "Illegal header value b'{}\\n'",
        "[('x-api-key', '{}')]",
        "os.environ['API_KEY'] = '{}'",
        "Command '['deploy', '--token', '{}']' failed",
        "mysql --password {}",
        "<wsse:Password Type='text'>{}</wsse:Password>",
        "Cookie: theme=dark; sid={}",
        "Authorization: ApiKey {}",
        "AccountName=shop;AccountKey=/{}==;",
        "https://{}@github.com/shop/app.git",
        "https://api.telegram.org/bot123456789:AA{}/sendMessage",
        "https://discord.com/api/webhooks/1234/{}",
        "/callback?code={}",
        "[(b'authorization', b'Basic {}')]",
    ],
)
def test_a_secret_is_masked_by_its_shape(template):
    masked = values.mask_text(f"before {template.format(RANDOM)} after")
    assert RANDOM[:8] not in masked and MASK in masked
    assert masked.startswith("before ") and masked.endswith(" after")
    assert values.mask_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Password: must be at least 8 characters. The secret: patience. Key: value",
        "The bearer of bad news had a task-oriented-approach-2026-edition.",
        "They used sk-learn-compatible-estimators.",
        'password = request.form["password"]\napi_key=os.environ["KEY"]',
        "def login(password: str, token=None): ...",
        "max_tokens=100&next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "Write to ann@example.com or see https://example.com:8443/@ann",
        "order 3f2b8c1e-9d4a-4f6b-8a2c-1e5d7f9b3a6c",
        'Use {"api_key": "<your key>"} or password={password}',
        "connect(password=password, api_key=api_key)",
        "usage: db [--password PASSWORD]. The --password option is optional.",
        "http://localhost:8000?to=ann@example.com",
        f"The cache key {RANDOM} expired, and the page token is {RANDOM}.",
        "the secret project-apollo-2026-roadmap, <token>USD</token>",
    ],
)
def test_prose_and_code_are_left_alone(text):
    assert values.mask_text(text) == text


@pytest.mark.parametrize("colons", [0, 3, 20])
def test_a_secret_is_found_in_long_text(colons):
    prose = "说明: " * colons + "and so on " * 100
    assert values.mask_text(f"{prose}password: hunter2 {KEY}") == f"{prose}password: {MASK} {MASK}"


def test_a_plain_word_is_masked_where_a_setting_holds_it():
    assert "tiger" not in values.mask_text("db:\r\n  password: tiger\r\n  dsn: Uid=sa;Pwd=tiger;")
    model = "class Login:\n    password: SecretStr\n    api_key: str\n"
    assert values.mask_text(model) == model


def test_masked_json_text_still_parses():
    text = json.dumps({"password": 'a"b', "n": 1})
    assert json.loads(values.mask_text(text)) == {"password": MASK, "n": 1}


@dataclass
class Login:
    password: str


@pytest.mark.parametrize(
    "make",
    [
        SecretStr,
        Login,
        HumanMessage,
        RuntimeError,
        str.encode,
        lambda key: b"\xff " + key.encode(),
        lambda key: f"\ud83d {key}",
        lambda key: {key: 1},
        lambda key: ChatPromptTemplate([("system", f"Use {key}")]),
        lambda _: [(b"authorization", RANDOM.encode()), ("x-api-key", RANDOM)],
        lambda _: [["x-api-key", RANDOM], ["mysql", "--password", RANDOM]],
        lambda _: {"name": "password", "value": RANDOM},
        lambda _: {"auth": ("ann", RANDOM), "cookies": {"sid": RANDOM}},
        lambda _: {"api_keys": {"maps": RANDOM}, "passwords": [RANDOM], 1: 2},
    ],
)
def test_no_container_lets_a_secret_out(make):
    value = make(KEY)
    before, json = repr(value), values.encode(value)
    assert RANDOM not in repr(json) + repr(values.decode(json))
    assert {kind for _, kind in values.lossy_paths(json)} == {"masked"}
    assert repr(value) == before


def test_a_secret_that_the_environment_holds_is_masked_wherever_it_turns_up(monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", f"{RANDOM}\n")
    monkeypatch.setenv("JWT_SECRET", "the-name-of-the-shop")
    monkeypatch.setenv("BUILD", RANDOM[::-1])
    values.configure()
    ordinary = f"the-name-of-the-shop {RANDOM[::-1]}"
    assert values.mask_text(f"GET /v6/{RANDOM}/rates {ordinary}") == f"GET /v6/{MASK}/rates {ordinary}"


def test_a_text_that_was_harmless_is_masked_once_the_environment_holds_it(monkeypatch):
    later = f"{RANDOM}x7"
    assert values.mask_text(later) == later
    monkeypatch.setenv("MISTRAL_API_KEY", later)
    values.configure()
    assert values.mask_text(later) == MASK


def test_redact_adds_names_and_patterns():
    values.configure(redact=["email", re.compile(r"\d{3}-\d{4}"), r"ORD\d+"])
    json = values.encode(
        {
            "customerEmail": ["a@b.c"],
            "note": "ORD7: call 555-0100, email=a@b.c",
            "password": "x",
            "emails_sent": 2,
        }
    )
    assert values.untagged(json) == {
        "customerEmail": MASK,
        "note": f"{MASK}: call {MASK}, email={MASK}",
        "password": MASK,
        "emails_sent": 2,
    }


def test_what_a_function_changes_is_labelled():
    values.configure(redact=lambda text: text.replace("Ann", "someone"))
    assert values.encode(["Ann", "Bo"]) == [f"someone{MASK}", "Bo"]
    values.configure(redact=lambda name, value: None if name == "age" else value)
    assert values.encode({"age": 41, "floor": 2}) == {"age": {"$type": "masked"}, "floor": 2}


def test_a_function_that_raises_withholds_the_value():
    values.configure(redact=lambda text: 1 / 0 if "Ann" in text else text)
    assert values.encode({"who": "Ann", "where": "Paris"}) == {"who": {"$type": "masked"}, "where": "Paris"}
    assert values.mask_text("no Ann") == MASK


@pytest.mark.parametrize("settings", [{"redact": ["*_id"]}, {"redact": [3]}, {"types": ["Cart"]}])
def test_a_bad_rule_is_refused_by_name(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        values.configure(**settings)


def test_a_long_text_that_was_harmless_is_masked_once_the_environment_holds_its_secret(monkeypatch):
    text = "Some ordinary words. " * 20 + "Use hJ4kq9Zt2Lw8 today."
    assert values.mask_text(text) == values.mask_text(text) == text
    monkeypatch.setenv("SHOP_PASSWORD", "hJ4kq9Zt2Lw8")
    assert "hJ4kq9Zt2Lw8" not in values.mask_text(text)


@pytest.mark.parametrize(
    "query",
    [
        {"password": {"$eq": "tiger"}},
        {"api_key": {"$not": {"$in": ["tiger"]}}},
        {"$push": {"api_keys": {"$each": ["tiger"]}}},
        {"$set": {"users.$.password": "tiger"}},
        {"$set": {"users.$[each].password": "tiger"}},
    ],
)
def test_a_querys_operators_do_not_hide_a_secret(query):
    stored = values.dumps(query | {"city": {"$eq": "Oslo"}})
    assert b"tiger" not in stored and b"Oslo" in stored
