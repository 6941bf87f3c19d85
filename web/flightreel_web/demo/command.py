"""`flightreel demo`. Its parts are imported only when it runs."""

import importlib.util
import os

import click

from flightreel.cli import Refusal


@click.command()
@click.option("--port", default=4380, show_default=True, type=click.IntRange(1, 65535))
@click.option("--model", metavar="NAME", help="Use this real model, through the OPENAI_* variables.")
@click.option("--db", metavar="URL", help="Keep the runs in this database. By default they go when you stop.")
def demo(port: int, model: str | None, db: str | None) -> None:
    """Start a server, an example agent and its runner, with runs to try.

    It needs no key and no network: unless you pass --model, the model's replies are scripted.
    """
    for package in ("langgraph", "langchain_openai", "fastapi"):
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(name=package)
    if model and not os.environ.get("OPENAI_API_KEY"):
        raise Refusal("--model needs OPENAI_API_KEY, and OPENAI_BASE_URL for a server other than OpenAI's.")

    from flightreel_web.demo import running

    running.run(port, model, db)
