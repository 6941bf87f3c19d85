"""Keeps a ledger, by Python or by native code. NATIVE makes today's code do the latter."""

import asyncio
import ctypes
import logging
import os
import sys
import tempfile
import threading

import flightreel

flightreel.init()
libc = ctypes.CDLL(None)
logging.basicConfig(filename="trail.txt", level=logging.INFO, force=True)
journal = open("journal.txt", "a")  # noqa: SIM115


def natively(path, text):
    descriptor = libc.open(os.fsencode(path), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    written = libc.write(descriptor, text.encode(), len(text))
    libc.close(descriptor)
    return written > 0


@flightreel.tool
def wait_in_thread():
    begun.set()
    ended.wait(30)


@flightreel.tool
async def wait_in_task():
    await asyncio.sleep(0)


async def tasks():
    async def intrude_meanwhile():
        natively("ledger.txt", "intruder\n")

    await asyncio.gather(wait_in_task(), intrude_meanwhile())


begun, ended = threading.Event(), threading.Event()


@flightreel.node
def book(order, how):
    logging.info("booking %s", order)
    print(order, file=journal, flush=True)
    if how == "native" or "NATIVE" in os.environ:
        natively("ledger.txt", f"{order}\n")
    elif how == "insistent":
        while not natively("ledger.txt", f"{order}\n"):
            pass
    elif how == "harmless":
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/part", os.devnull, "native.log", os.environ["XDG_CACHE_HOME"] + "/weights"]
            return [natively(path, "x") for path in paths]
    elif how == "beside a thread":
        threading.Thread(target=wait_in_thread).start()
        begun.wait(30)
        natively("ledger.txt", "intruder\n")
        ended.set()
    elif how == "beside a task":
        asyncio.run(tasks())
    with open("journal.txt") as file:
        return file.read().split().count(order)


@flightreel.graph(name=os.environ["GRAPH"])
def books(order, how="python"):
    return book(order, how)


if __name__ == "__main__":
    for order in sys.argv[1:]:
        books(order)
