"""What is particular to requests to AWS: their operation, their secrets and their signature."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from flightreel.core.context_variables import ContextVar
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.values import MASK, secret_memory

if TYPE_CHECKING:
    from flightreel.integrations.http.exchange import OutgoingRequest

_READS = re.compile(
    r"(?:Batch|Transact|Admin)?(?:Get|List|Describe|Query|Scan|Search|Head|Select|Lookup|Filter|Count|Detect"
    r"|Retrieve|Rerank|Translate)(?:[A-Z].*)?|ApplyGuardrail"
)
_UNCLASSIFIED = re.compile(r"(?:Batch)?(?:Execute|Invoke).*|StartQuery.*")
_SECRETS = ("SecretString", "SecretBinary", "Plaintext", "PrivateKeyPlaintext")
_SIGNED = ("Authorization", "X-Amz-Date", "X-Amz-Content-SHA256", "X-Amz-Security-Token")
_MOST_SIGNERS = 256

_operation = ContextVar("flightreel.aws_operation", default="")
_signers: dict[str, Any] = {}
"""By the Authorization header that each made."""


def operation(sent: OutgoingRequest) -> str:
    """Such as `GetItem`. Empty for any other request."""
    return _operation.get() or str(sent.headers.get("x-amz-target", "")).rpartition(".")[2]


def only_reads(name: str) -> bool:
    return bool(_READS.fullmatch(name))


def may_read(name: str) -> bool:
    """Any other operation is a known write."""
    return bool(_UNCLASSIFIED.fullmatch(name))


def without_secrets(value: Any) -> Any:
    """Secrets Manager, KMS and the Parameter Store keep theirs under names that do not give them away."""
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if not isinstance(value, dict):
        return value
    hidden = (*_SECRETS, "Value") if value.get("Type") == "SecureString" else _SECRETS
    return {name: _hidden(item) if name in hidden else without_secrets(item) for name, item in value.items()}


def _hidden(secret: Any) -> str:
    """A secret that is a JSON object keeps its keys, so that code which reads one goes on."""
    with suppress(ValueError, TypeError):
        if isinstance(fields := json.loads(secret), dict):
            secret_memory.remember([each for each in fields.values() if isinstance(each, str)])
            return json.dumps(dict.fromkeys(fields, MASK))
    secret_memory.remember(secret)
    return MASK


def signed_again(sent: OutgoingRequest, changes: dict[str, str | None]) -> dict[str, str | None]:
    """A signature covers the body, which a person may have edited, and expires while a call is held."""
    signer = _signers.get(str(sent.headers.get("authorization", ""))) if _signers else None
    if signer is None or sent.body is None:
        return {}
    from botocore.awsrequest import AWSRequest

    covered = re.findall(r"SignedHeaders=([^,]*)", sent.headers["authorization"])[0].split(";")
    headers = {name: changes.get(name, sent.headers.get(name)) for name in covered}
    if str(headers.get("x-amz-content-sha256", "")).startswith(("STREAMING", "UNSIGNED")):
        return {}
    request = AWSRequest(sent.method, sent.url, {k: v for k, v in headers.items() if v}, data=sent.body)
    signer.add_auth(request)
    return {name.lower(): request.headers[name] for name in _SIGNED if name in request.headers}


def _api_call(call: Any, client: Any, operation_name: str, api_params: Any) -> Any:
    token = _operation.set(operation_name)
    try:
        return call(client, operation_name, api_params)
    finally:
        _operation.reset(token)


def _add_auth(add_auth: Any, signer: Any, request: Any) -> Any:
    result = add_auth(signer, request)
    if (this_process.replay or this_process.debugger) and "Authorization" in request.headers:
        _signers[request.headers["Authorization"]] = signer
        if len(_signers) > _MOST_SIGNERS:
            _signers.pop(next(iter(_signers)), None)
    return result


def client_hooks() -> list[Hook]:
    from botocore.client import BaseClient

    return [Hook(BaseClient, "_make_api_call", _api_call, "operation_name api_params")]


def signing_hooks() -> list[Hook]:
    from botocore.auth import SigV4Auth

    return [Hook(SigV4Auth, "add_auth", _add_auth, "request")]
