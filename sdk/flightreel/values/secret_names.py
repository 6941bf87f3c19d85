"""Decides from a field's name whether it holds a secret."""

import re
from enum import Enum, auto
from functools import lru_cache


class Secrecy(Enum):
    CHOSEN = auto()  # named by `redact=`: any value
    CERTAIN = auto()  # `password`: any text or number
    LIKELY = auto()  # `token`: only text that looks like a credential
    CODE = auto()  # `otp`, `card_number`: a number, or text with digits in it
    GENERATED = auto()  # `session_id`: only long, random text that is no UUID
    SPELLED = auto()  # `logprobs`: the tokens that add up to a secret


LAST_WORDS = (
    *("token", "secret", "secrets", "password", "passwords", "passwd", "passphrase", "pwd", "pass"),
    *("auth", "authorization", "cookie", "cookies", "credential", "credentials", "jwt"),
    *("password1", "password2", "confirmation", "password_hash", "passwordhash", "passcode", "pw", "psk"),
    *("github_pat", "gitlab_pat"),
    *("otp", "totp", "cvv", "cvv2", "cvc", "pin", "mnemonic", "phrase", "security_answer"),
    *("access_tokens", "refresh_tokens", "api_tokens", "auth_code", "otp_code", "mfa_code", "2fa_code"),
    *("authorization_code", "verification_code", "security_code", "recovery_code", "backup_code"),
    *("session", "sessionid", "session_id", "sessid", "sid", "card_number", "cardnumber"),
    *("passwort", "kennwort", "wachtwoord", "senha", "contrasena", "passe", "haslo", "sifre", "mima"),
)
"""In text, a name is looked at if it ends in one of these, or in a word and then `key` or `keys`,
before any qualifiers."""

FOREIGN_PASSWORD = (
    "密码|密碼|口令|密钥|密鑰|秘钥|令牌|私钥|验证码|驗證碼|助记词"
    "|パスワード|暗証番号|비밀번호|пароль|contraseña|mot de passe"
    "|senha|hasło|şifre|lösenord|mật khẩu|كلمة المرور|סיסמה|पासवर्ड|รหัสผ่าน"
)
TYPED_SECRET = (
    rf"(?:passw(?:or[dt]|d)|passcode|\b(?:pwd|pass|otp|cvv|cvc)\b|one-time-code|{FOREIGN_PASSWORD})"
)
"""In the label or the selector of a form's field."""
PLACEHOLDER = re.compile(r"\$?\{+[\w. ]*\}+|<[\w -]+>|%s|%\(\w+\)s|\*+")

_NAME = re.compile(r"[\w.\-\[\] ]{1,100}")
# What may follow a secret's name and leave it one, as in `password2` and `API_KEY_PROD`.
QUALIFIERS = (
    "value|string|base|b64|base64|confirm|confirmation|again|old|new"
    "|prod|production|staging|dev|test|live|hash|hashes|hashed|digest|plain|plaintext|raw|hex|pem|json|list"
    r"|encrypted|enc|repeat|input|header|primary|secondary|v[0-9]"
)
_QUALIFIER = re.compile(rf"(?:_?\d{{1,2}}|_(?:{QUALIFIERS}))+$")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_CERTAIN = re.compile(
    r"(?:passwords?|passwd|passphrases?|passcode|_pwd|_pw|(?:^|_)secrets?|(?:client|app|api|corp|jwt)secrets?"
    rf"|{FOREIGN_PASSWORD.replace(' ', '_')}|passwort|kennwort|wachtwoord"
    r"|contrasena|motdepasse|salasana|adgangskode"
    r"|(?:^|_)(?:haslo|sifre|heslo|parola_d_ordine|mima|kata_sandi"
    r"|clave_(?:secreta|api|de_acceso)|psk|key_base)"
    r"|(?:seed|recovery|secret|backup|mnemonic|wallet)_?(?:phrase|words)s?|(?:security|secret)_answers?"
    r"|(?:totp|otp|mfa|wallet)_(?:seed|key)|(?:^|_)(?:priv|wallet)_?key"
    r"|(?:^|_)(?:db|pg|mysql|redis|smtp|mail|email|ftp|ssh|proxy|user|admin|root)_?pass"
    r"|(?:^|_)(?:api|secret|access|private|signing|encryption|subscription|account|master|auth)_?keys?"
    r"|(?:^|_)(?:access|refresh|auth|oauth|api|id|bearer|session|security|secret|private|bot)_?token)$"
)
_CODE = re.compile(
    r"(?:^|_)(?:[th]?otp|cvv|cvc|pin|(?:card|cc)_?(?:number|num|no)|credit_?card|卡号"
    r"|(?:otp|totp|mfa|2fa|sms|verification|security|recovery|backup|reset|auth|authorization|oauth|one_time"
    r"|two_factor|login|access|device)_?code)s?$"
)
_GENERATED = re.compile(
    r"(?:^|_)(?:j?session(?:_?(?:id|key))?s?|(?:php)?sessid)$|^(?:(?:connect_)?sid|tokens)$"
)
_LIKELY = re.compile(
    r"(?:^|_)(?:(?:csrf|xsrf|csrfmiddleware)?token|pwd|pw|pass|mnemonic|auth|authorization|cookies?|credentials?|jwt|(?:github|gitlab)_pat"
    r"|bearer|clave|parola|geheimnis|schluessel|schlüssel|password_for(?:_[a-z]+){1,2}"
    r"|client_assertion|code_verifier|(?:access|refresh|auth|oauth|api|id|bearer|session|bot|github|gitlab|slack)_?tokens"
    r"|(?:app|application|client|consumer|license|admin|service|role|shared|ssh|jwt|hmac|virtual|functions"
    r"|openai|anthropic|azure|aws|google|gemini|mistral|cohere|groq|openrouter|deepseek|llm|stripe|twilio"
    r"|sendgrid|mailgun|supabase|pinecone|tavily|serpapi|serper|maps|fernet|aes|webhook|deploy)_keys?)$"
)
# More often a route, an intent or a state than the password itself.
_ACTION = re.compile(r"(?:^|_)(?:reset|change|update|recover)_password$")
_HARMLESS = re.compile(
    r"^(?:has|is|needs|requires|forgot|show)_"
    r"|(?:^|_)(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress|idempotency"
    r"|cancel|cancellation|eos|bos|pad|unk|sep|mask|stop|start|end|first|last|per)_tokens?$"
    r"|(?:^|_)(?:boarding|day|season|first|second)_pass$|(?:^|_)(?:prior|pre)_auth(?:orization)?$"
    r"|(?:gpio|led|map|input|output|sensor)_pins?$|^pins$|(?:忘记|修改|重置|找回)密码$"
)
RECOVERY_WORDS = re.compile(r"(?:[a-z]{3,8} ){11,23}[a-z]{3,8}")
_GRAMMAR = re.compile(r"\b(?:the|and|for|are|with|was|your|from)\b")  # no list of recovery words has these
# What names a conversation or a record: a UUID, a ULID, or an id with a prefix that tells its kind.
_IDENTIFIER = re.compile(
    r"(?i:[\da-f]{8}-?[\da-f]{4}-?[1-8][\da-f]{3}-?[89ab][\da-f]{3}-?[\da-f]{12}|[\da-f]{8}(?:-[\da-f]{4}){3}-.*)"
    r"|0[\dA-Z]{25}|[a-z]{2,12}[_-].*|[A-Z]{2}[\da-f]{32}"
)
_SCHEME = re.compile(r"(?i:bearer|basic|token|digest|apikey|key|bot|aws4-hmac-sha256) \S|[\w.-]+=\S")
_NOT_A_CREDENTIAL = re.compile(
    r"[A-Za-z][a-z]*$|[a-z]+_[a-z_]+$|0x[0-9a-fA-F]{40}$|\d{4}-\d\d-\d\d$|<\||#?/|https?://|.*\s"
)
_RANDOM = re.compile(
    r"(?<![A-Za-z\d])(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z\d]{12}|[\da-f]{8}(?:-[\da-f]{4}){3}-", re.ASCII
)


def normalise(name: str) -> str:
    """`X-Api-Key` and `xApiKey` both become `x_api_key`."""
    return _WORD_BREAK.sub("_", name).strip("_").lower()


def last_word(normalised: str) -> str:
    return normalised.rpartition("_")[2]


@lru_cache(maxsize=1024)
def secrecy(name: str, chosen: tuple[str, ...]) -> Secrecy | None:
    words = normalise(name)
    if chosen and f"_{words}".endswith(tuple(f"_{each}" for each in chosen)):
        return Secrecy.CHOSEN
    if not _NAME.fullmatch(name.rpartition("].")[2].rpartition("$.")[2]):  # also in `users.$.password`
        return None
    words = _QUALIFIER.sub("", words)
    if _HARMLESS.search(words):
        return None
    if _ACTION.search(words):
        return Secrecy.LIKELY
    if _CERTAIN.search(words):
        return Secrecy.CERTAIN
    if _CODE.search(words):
        return Secrecy.CODE
    if _LIKELY.search(words):
        return Secrecy.LIKELY
    return Secrecy.GENERATED if _GENERATED.search(words) else None


def is_recovery_phrase(text: str) -> bool:
    return bool(RECOVERY_WORDS.fullmatch(text)) and not _GRAMMAR.search(text)


def fits(level: Secrecy, text: str) -> bool:
    """Whether `text` is a secret, under a name of this secrecy."""
    if level is Secrecy.LIKELY:
        return looks_like_credential(text) or is_recovery_phrase(text)
    if level is Secrecy.CODE:
        digits = sum(map(str.isdigit, text[:200]))
        return (digits >= 3 and digits * 2 > len(text)) or (digits > 0 and looks_like_credential(text))
    if level is Secrecy.GENERATED:
        return len(text) >= 16 and looks_generated(text) and not _IDENTIFIER.fullmatch(text)
    return True


def looks_like_credential(text: str) -> bool:
    """True of `Bearer x`, `sid=1` and `f3a9-77c1`; false of words, sentences, paths and links."""
    if _SCHEME.match(text):
        return True
    if len(text) < 8 or not text.isascii():
        return False
    return (len(text) >= 24 and text.isalpha()) or not _NOT_A_CREDENTIAL.match(text)


def looks_generated(word: str) -> bool:
    """Stricter, for where no field says that it is a secret: letters and digits take turns in it."""
    return bool(_RANDOM.search(word, 0, 200)) and not _NOT_A_CREDENTIAL.match(word)
