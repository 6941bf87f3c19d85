"""Records every case, or replays every case, through the collector at FLIGHTREEL_ENDPOINT."""

import json
import sys

import flightreel
from flightreel import values
from flightreel.bootstrap import prepare_replay_process
from flightreel.client import Client
from flightreel.engine.app import App
from flightreel.engine.loading import import_targets
from flightreel.integrations import replayers
from flightreel.runner.job import run_claimed
from flightreel.schema.replays import Job, ReplayRequest


def record():
    from tests.langgraph import cases  # compiled before init()

    flightreel.init()
    for name, case in cases.CASES.items():
        cases.WORLD.update(failures=1)
        if case.graph.checkpointer:
            case.graph.checkpointer.delete_thread("t1")
        case.run(case.graph.with_config(tags=[f"case:{name}"]))
    assert flightreel.flush(120)


def replay(endpoint, chosen):
    prepare_replay_process(endpoint)
    import_targets("tests.langgraph.cases")  # as a runner does, which also guards the time between replays
    from tests.langgraph import cases

    client, results = Client(endpoint), {}
    for name, (run_id, selector) in chosen.items():
        case = cases.CASES[name]
        case.prepare_replay()
        step = client.recording(run_id).find(selector)
        request = ReplayRequest(
            run_id=run_id, step_id=step.id, input=values.encode(case.edit), attended=False
        )
        app = App(name, [replayers.adapt(case.replay_graph or case.graph)], [])
        job = client.post(Job, "/replays/claimed", request)
        outcome = run_claimed(client, job, app)
        final = cases.view(values.decode(outcome.output))
        results[name] = {"id": job.id, "ran": sorted(cases.RAN), "final": final}
    results["store"] = [item.key for item in cases.STORE.search(())]
    print(json.dumps(results))


if __name__ == "__main__":
    record() if len(sys.argv) == 1 else replay(sys.argv[1], json.loads(sys.argv[2]))
