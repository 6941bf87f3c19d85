"""Checks that need libraries whose mere presence changes what other clients send."""

import os

import brotli
import httpx
from azure.identity import ManagedIdentityCredential

from flightreel.integrations import registry
from tests.wire.codings import check_coding
from tests.wire.differential import Observed
from tests.wire.providers import Providers
from tests.wire.ways import asking


def with_brotli(pieces):
    packer = brotli.Compressor()
    return [*(packer.process(piece) + packer.flush() for piece in pieces), packer.finish()]


def check_azure_token(providers):
    # As on App Service, where the client asks this address and no other.
    os.environ.update(IDENTITY_ENDPOINT=f"{providers.url}/token", IDENTITY_HEADER="made-up-identity")

    def ask(prompt):
        token = ManagedIdentityCredential().get_token("https://cognitiveservices.azure.com/.default").token
        url = f"{providers.url}/openai/deployments/m/chat/completions"
        return httpx.post(url, json=asking(prompt), headers={"Authorization": f"Bearer {token}"}).status_code

    observed = Observed(lambda: ask("Hi"))
    assert "ya29" not in "".join(step.model_dump_json() for step in observed.run.steps)

    changed = observed.replay(lambda: ask("Bye"))
    assert changed.got == 200 and changed.caveats("live_call"), changed.outcome
    assert providers.requests[-1][2]["Authorization"] == "Bearer ya29.made-up-1234"

    providers.requests.clear()
    offline = observed.replay(offline=True)
    assert offline.got == 200 and not providers.requests, offline.outcome


if __name__ == "__main__":
    registry.install()
    check_coding("br", with_brotli)
    with Providers() as server:
        check_azure_token(server)
