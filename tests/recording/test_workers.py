"""A worker that one run happened to start keeps other people's jobs out of that run."""

SCRIPT = """
    import asyncio, collections, queue
    flightreel.init()
    plain, simple, shared = queue.Queue(), queue.SimpleQueue(), collections.deque()
    arrived, done = threading.Semaphore(0), threading.Semaphore(0)

    def do(job):
        run(job)
        done.release()

    def from_queue():
        while True:
            do(plain.get())

    def from_simple_queue():
        for job in iter(simple.get, None):
            do(job)

    def from_deque():
        while arrived.acquire():
            do(shared.popleft())

    def elsewhere(function, *args):
        import contextvars
        return contextvars.Context().run(function, *args)

    ways = {
        "queue": (lambda: from_queue(), plain.put),
        "simple": (from_simple_queue, simple.put),
        "deque": (from_deque, lambda job: (shared.append(job), arrived.release())),
    }
    for way, (work, send) in ways.items():
        with step(f"ann {way}", kind="graph"):
            threading.Thread(target=work, daemon=True).start()
            elsewhere(send, f"bob {way}")
            done.acquire()
            if way == "queue":
                send("own job")
                done.acquire()

    async def main():
        jobs = asyncio.Queue()

        async def work():
            while True:
                run(await jobs.get())
                jobs.task_done()

        with step("ann task", kind="graph"):
            worker = asyncio.create_task(work())
            elsewhere(jobs.put_nowait, "bob task")
            await jobs.put("own job")
            await jobs.join()

    asyncio.run(main())

    clients = queue.Queue()
    clients.put("client")
    with step("ann pool", kind="graph"):
        borrower = threading.Thread(target=lambda: (clients.get(), run("own job")))
        borrower.start()
        borrower.join()
    assert flightreel.flush(60)
"""


def test_a_job_is_recorded_in_the_run_that_started_its_worker_only_if_that_run_sent_it(app, sink):
    app.run(SCRIPT)
    assert {steps[0].name: [step.name for step in steps[1:]] for steps in sink.runs()} == {
        **{f"bob {way}": ["only"] for way in ("queue", "simple", "deque", "task")},
        **{f"ann {way}": ["own job", "only"] for way in ("queue", "task", "pool")},
        **{f"ann {way}": [] for way in ("simple", "deque")},
    }
