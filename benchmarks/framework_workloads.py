"""The measured side of framework_overhead.py: one framework and one recorder in one process.

usage: framework_workloads.py FILE RECORDER SINK_URL
Each line of input is answered with the cost of a batch of runs. FILE imports its framework only inside:

- `trace(recorder, provider)`, which turns on `openinference` or `own`, exporting through that provider
- `prepare(instructions, tool)`, which returns an async function that runs the agent once on a prompt
"""

import asyncio
import gc
import json
import runpy
import sys
import threading
import time
import uuid
from pathlib import Path

TEXT = " ".join((Path(__file__).parents[1] / "LICENSE").read_text().split())
TOOL_CALLS = 4
STEPS = 2 * TOOL_CALLS + 1
RUNS = 3
EXPORTERS = ("flightreel", "OtelBatchSpan")
"""How the names of their threads begin."""
looked_up = []


def lookup(order: str) -> str:
    """What is known about an order."""
    looked_up.append(order)
    return f"{order} {uuid.uuid4().hex[:8]}: {TEXT[:500]}"


def start(declared, recorder, url):
    """Turns the recorder on, and returns its flush."""
    if recorder == "bare":
        return lambda: True
    if recorder == "flightreel":
        import flightreel

        flightreel.init(endpoint=url)
        return lambda: flightreel.flush(120)

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    declared["trace"](recorder, provider)
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces"), max_queue_size=100_000)
    )
    return provider.force_flush


def application_time():
    """The CPU time of all threads but those that export."""
    exporters = (each for each in threading.enumerate() if each.name.startswith(EXPORTERS))
    exporting = sum(time.clock_gettime(time.pthread_getcpuclockid(each.ident)) for each in exporters)
    return time.process_time() - exporting


async def batch(run, flush):
    """CPU microseconds per step: in the application's threads, and in the whole process with the flush."""
    looked_up.clear()
    threads, process = application_time(), time.process_time()
    for _ in range(RUNS):
        await run(f"Look at {uuid.uuid4().hex[:8]}.")
    threads = application_time() - threads
    assert flush()
    assert len(looked_up) == RUNS * TOOL_CALLS
    return [seconds * 1e6 / (RUNS * STEPS) for seconds in (threads, time.process_time() - process)]


async def measure(file, recorder, url):
    answers, sys.stdout = sys.stdout, sys.stderr
    declared = runpy.run_path(file)
    flush = start(declared, recorder, url)
    run = declared["prepare"](TEXT[:1000], lookup)
    await batch(run, flush)
    gc.collect()
    gc.freeze()
    for _ in sys.stdin:
        print(json.dumps(await batch(run, flush)), file=answers, flush=True)


if __name__ == "__main__":
    asyncio.run(measure(*sys.argv[1:]))
