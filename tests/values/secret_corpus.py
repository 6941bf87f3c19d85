"""Forms in which secrets reach a recording, and ordinary data that resembles them. All are model-written.

In a form, `@@` stands for the secret.
"""

import base64
import hashlib
import json
import random
import uuid

PASSWORD = "vK7pq2Lm9x"
RANDOM = "Hq4nT8zR1cW6yB3mK9sD2fG7jL5pX0vA"
WORDS = "legal winner thank year wave sausage worth useful legal winner thank yellow"

NAMES = (
    "db_passwords password_hash hashedPassword passwordConfirmation admin_pw passcode secret_key_base "
    "service_account_key_json access_tokens refreshTokens tokens apiKeys client_secrets totp_secret wifi_psk "
    "security_answer sessionid session_id PHPSESSID JSESSIONID connect.sid "
    "csrfmiddlewaretoken recovery_codes "
    "authorization_code 密码 用户密码 密碼 口令 api密钥 访问令牌 "
    "パスワード 비밀번호 пароль Passwort Kennwort "
    "contraseña motDePasse mot_de_passe senha wachtwoord hasło şifre"
)
FORMS = [
    *((RANDOM, {name: "@@"}) for name in NAMES.split()),
    *(("492817", {name: "@@"}) for name in ("otp", "pin", "cvv", "cardCvc", "mfa_code", "验证码")),
    ("492817", "My PIN is @@."),
    *((WORDS, form) for form in ({"mnemonic": "@@"}, {"seed_phrase": "@@"}, "My recovery phrase is: @@.")),
    *(
        (card, form)
        for card in ("4242424242424242", "5555 5555 5555 4444", "3782-822463-10005")
        for form in ("Charge @@, please.", {"number": "@@"}, {"cardNumber": "@@"}, "卡号是@@")
    ),
    *(
        (password, form)
        for password in ("Ab3/xY9+k2", "p@ss/w0rd77", "a#b?c!d&9Zq")
        for form in ("postgresql://app:@@@db.example/shop", "amqp://ann@corp.example:@@@mq:5672")
        if password.count("@") + password.count("/") < 2
    ),
    *(
        (RANDOM, form)
        for form in (
            {"grant_type": "authorization_code", "code": "@@"},
            {"code": "@@", "state": "xyz"},
            "Set-Cookie: sessionid=@@; Path=/",
            "GET /cart?session_id=@@",
            "$2b$12$@@abcdefghijklmnopqrstu",
        )
    ),
    *(
        (PASSWORD, form)
        for form in (
            "curl -u ann:@@ https://shop.example",
            "curl -s -X POST \\\n  --user 'ann:@@' https://shop.example",
            "curl -uann:@@ https://shop.example",
            "Command '['curl', '-u', 'ann:@@', 'https://shop.example']' failed",
            ["curl", "-u", "ann:@@", "https://shop.example"],
            ["mysql", "-uroot", "-p@@"],
            "mysqldump -u root -p@@ shop",
            "SET PASSWORD FOR ann = '@@'",
            "CREATE LOGIN ann WITH PASSWORD = N'@@'",
            "SELECT 1 FROM users WHERE password = crypt('@@', password)",
            "https://shop.example/auth/return?state=1&code=@@",
            {"auth_tokens": {"ann": "@@"}},
            {"action": "fill", "name": "Password", "text": "@@"},
            ("#password", "@@"),
            "sshpass -p @@ ssh db",
            "docker login -u ann -p '@@' registry.example",
            "redis-cli -h cache -a @@ ping",
            "machine api.example login ann password @@",
            "ALTER USER ann WITH PASSWORD '@@'",
            "create role ann login encrypted password '@@';",
            "CREATE USER 'ann'@'%' IDENTIFIED BY '@@'",
            "ALTER USER ann IDENTIFIED WITH mysql_native_password BY '@@'",
            "CREATE USER ann IDENTIFIED BY @@",
            "UPDATE users SET password = '@@' WHERE id = 1",
            "UPDATE `users` SET `name` = 'ann', `password` = '@@'",
            "CREATE SECRET (TYPE s3, KEY_ID 'shop', SECRET '@@')",
            "create secret api (\n  type http,\n  bearer_token '@@'\n)",
            "ATTACH 'shop.db' (ENCRYPTION_KEY '@@')",
            "INSERT INTO users (name, password) VALUES ('bo', 'other'), ('ann', '@@')",
            "[SQL: INSERT INTO users (name, password) VALUES (?, ?)]\n[parameters: ('ann', '@@')]",
            "password\n  String is too short [type=string_too_short, input_value='@@', input_type=str]",
            "grant_type=authorization_code&code=@@&client_id=shop",
            "https://shop.example/callback?code=@@&state=1",
            "Hello, my password is @@.",
            "Set the password to '@@' please",
            "我的密码是@@，请登录",
            "密码：@@",
            '{"пароль": "@@"}',
            "Passwort: @@",
            "user,password,city\nbo,,Rome\nann,@@,Oslo\n",
            "| user | password |\n|---|---|\n| ann | @@ |",
            {"columns": ["user", "password"], "rows": [["ann", "@@"]]},
            {"columns": [{"name": "user"}, {"name": "password"}], "data": [("ann", "@@")]},
            [["user", "password"], ["ann", "@@"]],
            {"Name": "DB_PASSWORD", "Value": "@@"},
            {"selector": "input[name='password']", "text": "@@"},
            {"element": "Password field", "ref": "e7", "text": "@@"},
            {"fields": [{"name": "Password", "type": "textbox", "value": "@@"}]},
            {"type": "password", "value": "@@"},
            '{"selector": "#password", "value": "@@"}',
            '{"text": "@@", "element": "Password input"}',
            'await page.fill("#password", "@@")',
            "page.get_by_label('Password').fill('@@')",
            '<input type="password" name="p" value="@@">',
            "The new password will be @@.",
            "export GITHUB_PAT=@@",
            "os.environ['API_KEY'] = '@@'",
            "['password' => '@@']",
            'dbPassword := "@@"',
            'user.set_password("@@")',
            "requests.get(url, auth=('ann', '@@'))",
            'HTTPBasicAuth("ann", "@@")',
            "smtp.login('ann', '@@')",
            "- **Password:** `@@`",
            "| User | ann |\n| API key | @@ |\n",
            "db:\n  password: |\n    @@\n  port: 5432",
            "- name: DB_PASSWORD\n  value: '@@'",
            '<add key="ApiKey" value="@@"/>',
            'Content-Disposition: form-data; name="password"\r\n\r\n@@\r\n--end',
            "{&quot;password&quot;:&quot;@@&quot;}",
            "?body=%7B%22password%22%3A%20%22@@%22%7D",
            "?next=%2Ftoken%3Fid%3D1%26client_secret%3D@@%26a",
        )
    ),
]

ORDINARY = [
    "Your password must have 12 characters. Forgot your password? The password is case-sensitive.",
    "The password is incorrect. The password was changed on 2026-01-01. Send the password to ann@example.com",
    "Enter your user name, password, and code\nThen wait, look, and confirm\n",
    "| password | varchar(255) |\n| api_key | string |\n| cache_key | a1b2c3d4 |\n",
    "password:\n  type: string\napi_key:\n  required:\n    - true\n",
    "**Password:** required. **Key:** C-major7. The PIN is 4 digits long, and the OTP is 100,000 or more.",
    "form['password'] = 'password'; row['sort_key'] = 'a1b2c3d4'; client.login('user', 'password')",
    "密码必须至少8个字符。忘记密码？",
    "SELECT name FROM users WHERE password_changed_at < '2026-01-01'",
    "SELECT * FROM events WHERE kind IN ('password', 'email')",
    "INSERT INTO users (name, password) VALUES (%s, %s)",
    "INSERT INTO users (name, password) VALUES (:name, :password)",
    "SELECT `name` = 'ann', sort_key 'order' FROM users",
    "The suspect was identified by 'the witness'.",
    "sort -u names:2026.txt && curl -s https://shop.example:8443/people/@kim",
    "mkdir -p out && mysql -u root -p shop && docker run -p 80:80 app",
    'curl -u "$USER:$TOKEN" https://shop.example',
    "https://registry.example:4873/@scope/name and http://[::1]:80/@ann",
    "exit code=1, error code: 40001, status code: 404, zip code: 10115, promo code: SAVE2026",
    "Never share the recovery phrase with anyone who asks you for your words over the phone",
    "Order 4242424242424242 has shipped. At 1767225600000000 the value was 0.4242424242424242",
    {"order_number": "4242424242424242", "card_last4": "4242", "card_brand": "visa"},
    {"session_id": str(uuid.UUID(int=7**40, version=4)), "session": "morning", "sid": f"SM{'a1' * 16}"},
    {"session_id": uuid.UUID(int=7**45, version=4).hex, "sessionId": "chat-2026-01-01-ann"},
    {"commit_hash": hashlib.sha1(b"").hexdigest(), "content_hash": hashlib.sha256(b"").hexdigest()},
    {"tokens": ["Where", "getElementById"], "input_tokens": 12345, "otp_required": True, "pin": 13},
    {"code": "CA-123456", "state": "CA", "pin": "top", "seed": 42, "mnemonic": "MOV", "pin_code": "110001"},
    {"columns": ["user", "city"], "rows": [["ann", "Oslo"]]},
    [["password", "text"], ["email", "text"]],
    ["#password", "#submit"],
    {"selector": "#search", "text": "reset password"},
    {"label": "password reset", "text": "I cannot get into my account since Monday"},
    {"token": "NEGATIVE", "logprob": -0.1, "top_logprobs": [{"token": "_REQUEST_ID", "logprob": -3.0}]},
    'data: {"token":"NEGATIVE","logprob":-0.1,"bytes":[78]}',
]


def filled(form, secret):
    if isinstance(form, str):
        return form.replace("@@", secret, 1)
    if isinstance(form, dict):
        return {key: filled(item, secret) for key, item in form.items()}
    return type(form)(filled(item, secret) for item in form)


def blobs():
    """Base64 with each prefix planted in it, since chance takes megabytes to do so."""
    chance = random.Random(0)
    for prefix in ("-sk-", "_sk-proj-", "-hf_", "_sk_", "-ghp_", "-r8_", "_xai-", "-AIza", "_csk-", "-frk_"):
        before, after = (base64.urlsafe_b64encode(chance.randbytes(300)).decode() for _ in "ab")
        for tail in (after, after[:40]):
            yield {"encrypted_content": before + prefix + tail}
            yield json.dumps({"signature": before + prefix + tail})
    for encode in (base64.urlsafe_b64encode, base64.b64encode):
        yield encode(chance.randbytes(1_500_000)).decode()
