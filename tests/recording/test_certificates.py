import ssl
import subprocess

import pytest
import truststore
import urllib3

from flightreel.core.http_pool import pool_for
from tests.support.sink import Sink


def test_https_trusts_the_systems_store_or_the_file_that_is_named(tmp_path, monkeypatch):
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with Sink() as sink:
        sink._server.socket = context.wrap_socket(sink._server.socket, server_side=True)
        url = sink.url.replace("http", "https")
        pool = pool_for(url)
        assert isinstance(pool.connection_pool_kw["ssl_context"], truststore.SSLContext)
        with pytest.raises(urllib3.exceptions.SSLError, match="CERTIFICATE_VERIFY_FAILED"):
            pool.request("GET", url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        assert pool_for(url).request("GET", url).status == 501  # the sink takes only POST
