"""An OpenID Connect provider on loopback. It checks its client as a real one does, and can misbehave."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "reel", "reel-secret"


def signing_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "FLIGHTREEL_OIDC_ISSUER": self.url,
            "FLIGHTREEL_OIDC_CLIENT_ID": CLIENT_ID,
            "FLIGHTREEL_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        }
        self.key, self.granted = signing_key(), {}
        self.vouch_for(None)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def vouch_for(self, email, *, key=None, userinfo=None, down=False, **claims):
        """A claim that is None is left out."""
        self.claims = {"sub": f"id of {email}", "email": email, "email_verified": True} | claims
        self.signer, self.userinfo, self.down = key or self.key, userinfo or {}, down

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if provider.down:
            self._answer(502, {})
        elif url.path == "/.well-known/openid-configuration":
            endpoints = {
                f"{name}_endpoint": f"{provider.url}/{name}"
                for name in ("authorization", "token", "userinfo")
            }
            more = {"jwks_uri": f"{provider.url}/keys", "id_token_signing_alg_values_supported": ["ES256"]}
            self._answer(200, {"issuer": provider.url, **endpoints, **more})
        elif url.path == "/keys":
            self._answer(200, {"keys": [provider.key.as_dict(private=False)]})
        elif url.path == "/userinfo" and isinstance(provider.userinfo, int):
            self._answer(provider.userinfo, {})
        elif url.path == "/userinfo":
            self._answer(200, {"sub": provider.claims["sub"]} | provider.userinfo)
        else:
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex(8)
            provider.granted[code] = asked
            back = urlencode({"code": code, "state": asked["state"]})
            self._answer(302, {}, Location=f"{asked['redirect_uri']}?{back}")

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        asked = provider.granted.pop(form["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        client = base64.b64decode(self.headers["authorization"].removeprefix("Basic ")).decode()
        expected = (f"{CLIENT_ID}:{CLIENT_SECRET}", asked.get("code_challenge"), asked.get("redirect_uri"))
        if (client, challenge.rstrip(b"=").decode(), form["redirect_uri"]) != expected:
            self._answer(400, {"error": "invalid_grant"})
            return
        now = int(time.time())
        claims = {
            "iss": provider.url,
            "aud": CLIENT_ID,
            "iat": now,
            "exp": now + 600,
            "nonce": asked["nonce"],
        }
        claims = {name: value for name, value in (claims | provider.claims).items() if value is not None}
        id_token = jwt.encode({"alg": "ES256", "kid": "only"}, claims, provider.signer)
        self._answer(200, {"access_token": "opaque", "token_type": "Bearer", "id_token": id_token})

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
