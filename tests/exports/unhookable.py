"""Imports a release of aiohttp that cannot be hooked, at the moment that BROKEN names."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import flightreel

flightreel.init(service=os.environ["TAG"])


def use_library(moment):
    if os.environ.get("BROKEN") == moment:
        sys.path.insert(0, str(Path(__file__).with_name("release")))
        import aiohttp

        aiohttp.pay()


use_library("import")


@flightreel.node
def work(order: str) -> str:
    with suppress(BaseException):
        use_library("step")
    return order


@flightreel.graph
def desk(order: str) -> str:
    print(flightreel.run_id(), file=sys.stderr)
    return work(order)


if __name__ == "__main__":
    desk("A1")
    assert flightreel.flush(60)
