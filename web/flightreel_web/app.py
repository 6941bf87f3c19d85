"""The whole server: the collector's API and the dashboard, on one port."""

from fastapi import FastAPI

from flightreel_collector import app as collector_app
from flightreel_collector.collector import Collector
from flightreel_web import pages


def create_app(collector: Collector) -> FastAPI:
    app = collector_app.create_app(collector)
    pages.mount(app)
    return app
