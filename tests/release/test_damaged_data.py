"""Damaged files are read, or refused with a reason. Nothing else escapes."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from flightreel.core import spanformat
from flightreel.core.errors import UserError
from flightreel.mcp_server import answers
from flightreel.recording.delivery import Courier, deliver_round
from flightreel.recording.folders import Folder
from flightreel.runfiles.reading import recording
from tests.support.mutating import ROUNDS, damaged, mutated

STORED = Path(__file__).with_name("stored")


def delivered(folder, runs):
    spans = []

    def send(request):
        spans.extend(s for each in request.resource_spans for scope in each.scope_spans for s in scope.spans)
        return 0

    folder.mkdir(exist_ok=True)
    for number, run in enumerate(runs):
        (folder / f"{number}.run").write_bytes(run)
    assert deliver_round(Folder(folder), Courier(send)) and not list(folder.glob("*.run"))
    return [
        (span.trace_id, span.span_id, [each for each in span.attributes if each.key != spanformat.DROPPED])
        for span in spans
    ]


@pytest.mark.parametrize("file", sorted(STORED.glob("*/spool/*/*/*.run")), ids=lambda path: path.name)
def test_a_damaged_run_in_the_spool_costs_no_other(file, tmp_path):
    run, chance = file.read_bytes(), random.Random(0)
    whole = delivered(tmp_path / "runs", [run])

    for _ in range(100 * ROUNDS):
        broken = chance.choice([damaged(run, chance), run[: chance.randrange(len(run))]])
        spans = delivered(tmp_path / "runs", chance.sample([run, broken], 2))
        assert all(span in spans for span in whole)


def read_and_shown(path):
    run = recording(path)
    for step in run.details(run.steps):
        answers.step_text(step, "", 0)
    answers.run_outline(run, 0)


@pytest.mark.parametrize("file", sorted(STORED.glob("*/**/*.jsonl")), ids=lambda path: path.name)
def test_a_damaged_run_file_is_shown_or_refused(file, tmp_path):
    def inside(text):
        with suppress(ValueError, TypeError):
            return json.dumps(mutated(json.loads(text), chance))

    documents, chance = list(map(json.loads, file.read_bytes().splitlines())), random.Random(0)
    read_and_shown(file)

    for _ in range(20 * ROUNDS):
        changed = json.dumps(mutated(documents, chance, inside)).encode()
        (tmp_path / "run.json").write_bytes(
            chance.choice([changed] * 4 + [damaged(file.read_bytes(), chance)])
        )
        with suppress(UserError):
            read_and_shown(tmp_path / "run.json")
