"""Records or replays the application in the current folder, once for each line of its input."""

import json
import pickle
import sys
from pathlib import Path

from flightreel.bootstrap import prepare_replay_process
from flightreel.engine.app import load_app
from tests.support import replays


def record(graph, name, word):
    run = replays.record(lambda: graph(name, word))
    (RUNS / name).write_bytes(pickle.dumps(run.steps))
    return run.result


def replay(graph, name, word=None, approve=False, allow=()):
    original = replays.Recorded(pickle.loads((RUNS / name).read_bytes())).recording()
    person = replays.Person(*["continue"] * 10) if approve else None
    edit = word and {"name": name, "word": word}
    replayed = replays.replay(graph, original, "act", person, input=edit, allow=allow)
    return replayed.outcome.model_dump() | {"asked": person and person.asked}


if __name__ == "__main__":
    RUNS = Path("runs")
    if sys.argv[1] == "replay":
        prepare_replay_process()
        load_app("app")
    else:
        sys.path.insert(0, ".")
    import app

    for line in sys.stdin:
        print(json.dumps(globals()[sys.argv[1]](app.act, **json.loads(line))), flush=True)
