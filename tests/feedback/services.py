"""Run by test_services.py. One graph calls another through each kind of server, and prints what it saw."""

import asyncio
import json
import os
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from wsgiref.simple_server import make_server

import aiohttp
import celery
import django.conf
import django.http
import flask
import httpx
import requests
import urllib3
import uvicorn
from aiohttp import web
from celery.contrib.testing.worker import start_worker
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.urls import path
from langgraph.graph import START, StateGraph
from mcp import Client
from mcp.server import MCPServer
from opentelemetry.sdk.trace import TracerProvider
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

import flightreel
from tests.support.waiting import free_port, until

flightreel.init(service="services", propagate_to=["127.0.0.*", "kitchen"])
seen, jobs = {}, []


@flightreel.graph
def callee(way):
    flightreel.annotate(external_id=f"callee by {way}")
    return "done"


def caller(way, call):
    @flightreel.graph
    def ask():
        flightreel.annotate(external_id=f"caller by {way}")
        call()

    ask()


def in_background(serve):
    threading.Thread(target=serve, daemon=True).start()


def wsgi(app):
    server = make_server("127.0.0.1", 0, app)
    in_background(server.serve_forever)
    return f"http://127.0.0.1:{server.server_port}"


def asgi(app):
    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), log_level="error"))
    in_background(server.run)
    until(lambda: server.started)
    return f"http://127.0.0.1:{server.config.port}"


async def fetch(url):
    async with aiohttp.ClientSession() as session, session.get(url) as answer:
        await answer.read()


async def through_aiohttp():
    async def handle(request):
        return web.Response(text=callee("aiohttp"))

    @flightreel.graph
    async def ask():
        flightreel.annotate(external_id="caller by aiohttp")
        await fetch(f"http://127.0.0.1:{port}")

    app, port = web.Application(), free_port()
    app.router.add_get("/", handle)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await ask()
    await runner.cleanup()


async def through_mcp():
    server = MCPServer("kitchen")
    server.add_tool(lambda: callee("mcp"), name="cook")

    @flightreel.graph
    async def ask():
        flightreel.annotate(external_id="caller by mcp")
        await client.call_tool("cook", {})

    async with Client(asgi(server.streamable_http_app()) + "/mcp") as client:
        await ask()


class Witness(BaseHTTPRequestHandler):
    def do_GET(self):
        seen[self.path[1:]] = self.headers.get_all("traceparent")
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", f"http://localhost:{witness.server_port}/redirected")
        self.send_header("Content-Length", "0")
        self.end_headers()


site = flask.Flask("site")
site.add_url_rule("/", view_func=lambda: callee("flask"))
urlpatterns = [path("<way>", lambda request, way: django.http.HttpResponse(callee(way)))]
django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
starlette = Starlette(routes=[Route("/", lambda request: PlainTextResponse(callee("starlette")))])
for way, url, get in (
    ("flask", wsgi(site), requests.get),
    ("starlette", asgi(starlette), httpx.get),
    (
        "django-wsgi",
        wsgi(get_wsgi_application()) + "/django-wsgi",
        lambda url: urllib.request.urlopen(url).read(),
    ),
    ("django-asgi", asgi(get_asgi_application()) + "/django-asgi", httpx.get),
):
    caller(way, lambda get=get, url=url: get(url))
asyncio.run(through_aiohttp())
asyncio.run(through_mcp())

queue = celery.Celery(broker="memory://", backend="cache+memory://")
queue.conf.broker_transport_options = {"polling_interval": 0.02}


@queue.task
def cook():
    callee("celery")


with start_worker(queue, perform_ping_check=False):
    caller("celery", lambda: cook.delay().get(timeout=60, interval=0.02))

for way, key in (("config", "traceparent"), ("langgraph-server", "__otel_traceparent__")):
    remote = (
        StateGraph(dict)
        .add_node("work", lambda state: {"said": callee(state["way"])})
        .add_edge(START, "work")
    )
    caller(way, lambda: jobs.append(flightreel.trace_headers()["traceparent"]))
    remote.compile().invoke({"way": way}, {"configurable": {key: jobs.pop()}})
caller("queue", lambda: jobs.append(flightreel.trace_headers()))
with flightreel.called_by(jobs.pop()):
    callee("queue")

witness = HTTPServer(("127.0.0.1", 0), Witness)
in_background(witness.serve_forever)
ours, theirs = (f"http://{host}:{witness.server_port}" for host in ("127.0.0.1", "localhost"))
caller("unlisted", lambda: requests.get(f"{theirs}/unlisted"))
caller("own", lambda: requests.get(f"{ours}/own", headers={"Traceparent": "the application's"}))
following = {
    "requests": requests.get,
    "httpx": lambda url: httpx.get(url, follow_redirects=True),
    "urllib": lambda url: urllib.request.urlopen(url).read(),
    "urllib3": lambda url: urllib3.request("GET", url),
    "aiohttp client": lambda url: asyncio.run(fetch(url)),
}
for name, get in following.items():
    caller(name, lambda get=get: get(f"{ours}/moved"))
    seen[f"{name} redirect"] = [bool(seen.pop("moved")), seen.pop("redirected")]
with TracerProvider().get_tracer("host").start_as_current_span("request"):
    caller("host", lambda: requests.get(f"{ours}/traced"))
    callee("host")

assert flightreel.flush(60)
print(json.dumps(seen), flush=True)
os._exit(0)  # the servers' threads are still running, some of them in native code
