"""An OTLP receiver whose answers a test can script, for what a healthy collector never does."""

import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.schema.payloads import attribute_dict, read_steps

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Sink:
    """`answer(spans)` gives None to accept a request, or a status, or a status, headers and a body."""

    def __init__(self, port=0):
        self.answer = lambda spans: None
        self.spans, self.resources, self.headers = [], [], []
        self.received = b""
        sink = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = zstd.decompress(self.rfile.read(int(self.headers["Content-Length"])))
                status, headers, body = sink._take(body, dict(self.headers))
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"FLIGHTREEL_ENDPOINT": self.url}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _take(self, body, headers):
        groups = ExportTraceServiceRequest.FromString(body).resource_spans
        spans = [span for group in groups for scope in group.scope_spans for span in scope.spans]
        self.headers.append(headers)
        answer = self.answer(spans) or 200
        answer = answer if isinstance(answer, tuple) else (answer, {}, b"")
        if answer[0] == 200:
            self.received += body
            self.resources += [attribute_dict(group.resource.attributes) for group in groups]
            self.spans += spans
        return answer

    def runs(self):
        """Each run's steps, in start order."""
        by_run = defaultdict(list)
        for span in list(self.spans):
            by_run[span.trace_id].append(span)
        return sorted(filter(None, map(read_steps, by_run.values())), key=lambda steps: steps[0].start_ns)

    def attributes(self, name):
        """The values of one attribute, over all spans."""
        found = (attribute_dict(span.attributes) for span in list(self.spans))
        return [attributes[name] for attributes in found if name in attributes]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
