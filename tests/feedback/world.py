"""Runs that happen now, and a loopback server that takes alerts."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from flightreel.schema.scores import Feedback
from flightreel_collector.runs import feedback
from tests.storage.spans import Trace, send


def spans_of_run(name="support", error=None, *, ago=0, call=None, **root):
    """`call` is the attributes of a model call."""
    trace = Trace()
    trace.start_ns = time.time_ns() - int(ago * 1e9)
    graph = trace.step(name, None, 0, 0, error=error, **root)
    spans = [graph, trace.step("lookup", graph, 0, 0, error=error)]
    if call:
        spans.append(trace.span("chat", spans[1], 0, 0, {"flightreel.kind": "model", **call}))
    return spans


def run(collector, *arguments, version=None, environment=None, **details):
    spans = spans_of_run(*arguments, **details)
    resource = {
        "service.name": "shop",
        "service.version": version,
        "deployment.environment.name": environment,
    }
    send(collector, *spans, resource={name: value for name, value in resource.items() if value})
    return spans[0].trace_id.hex()


def usage(model, prompt=1000, completion=100, **more):
    counts = {"gen_ai.usage.input_tokens": prompt, "gen_ai.usage.output_tokens": completion}
    return {"gen_ai.request.model": model, **counts, **more}


def score(collector, run, name, value, comment=None, author="application"):
    feedback.add_score(collector, author, Feedback(run=run, name=name, value=value, comment=comment))


class Receiver:
    """It answers with `statuses` in turn, and then with 200."""

    def __init__(self):
        self.requests, self.statuses = [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                receiver.requests.append((self.path, self.headers, body))
                self.send_response(receiver.statuses.pop(0) if receiver.statuses else 200)
                self.send_header("Location", "/elsewhere")
                self.send_header("Content-Length", "0")
                self.end_headers()

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}/hooks/private-token"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def messages(self):
        return [json.loads(body) for _, _, body in self.requests]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
