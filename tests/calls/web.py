"""A small web service on loopback that remembers what it was asked."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Web:
    def __init__(self):
        self.seen = []
        self.documents = {}
        self.go_on = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.web = self
        self._server.handle_error = lambda *_: None  # a client that hangs up early
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        web, path = self.server.web, self.path.partition("?")[0]
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        web.seen.append((self.command, self.path, sent))
        document = web.documents.get(path, {"count": len(web.seen), "echo": sent})
        body = document if isinstance(document, bytes) else json.dumps(document, indent=1).encode()
        headers = {"Content-Type": "application/json", "Set-Cookie": "sid=cookie-jar-contents"}
        if path == "/slow":
            self._head(200, {"Content-Type": "text/plain"})
            self.wfile.write(b"first\n")
            self.wfile.write(b"second\n" if web.go_on.wait(30) else b"buffered\n")
            return
        if path == "/packed":
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        if path == "/moved":
            headers["Location"] = "/here"
        self._head({"/moved": 302, "/broken": 503}.get(path, 200), headers | {"Content-Length": len(body)})
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
