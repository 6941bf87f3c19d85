import codecs
import json
import uuid

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.runfiles import BadFile, documents, reading, writing
from flightreel.schema import otlp_json
from tests.exports.project import FIXED, command
from tests.support.processes import Server
from tests.support.terminal import Terminal


@pytest.fixture(scope="module")
def file(story):
    run, client = story.original, story.server.client
    client.patch(f"/api/v1/runs/{run}", json={"pinned": True, "marked_wrong": True})
    step = story.server.get(f"/runs/{run}/steps")["items"][1]["id"]
    story.server.post(f"/runs/{run}/notes", {"step_id": step, "text": "折扣 is missing"})
    path = story.folder / "runs.jsonl"
    assert "Wrote 2 runs" in command(story.server, "export", story.good[:10], "-o", path).stderr
    return path


def everything(server, story):
    runs = [story.original, story.good]
    steps = {run: [step["id"] for step in server.get(f"/runs/{run}/steps")["items"]] for run in runs}
    replay = server.get(f"/replays/{story.good}")
    return [
        [server.get(f"/runs/{run}{part}") for run in runs for part in ("", "/notes")],
        [server.post(f"/runs/{run}/steps/batch", {"ids": ids}) for run, ids in steps.items()],
        replay,
    ]


@pytest.mark.slow
def test_a_store_moves_whole_and_a_second_import_changes_nothing(story, file, database_url, tmp_path):
    with Server(database_url) as other:
        assert "Imported 2 runs" in command(other, "import", file).stdout
        assert everything(other, story) == everything(story.server, story)

        command(other, "export", "--all", "-o", tmp_path / "all.jsonl.gz")
        assert "Imported 2 runs" in command(other, "import", tmp_path / "all.jsonl.gz").stdout
        assert everything(other, story) == everything(story.server, story)

        replayed = story.cli("replay", story.original, "--from=quote", "--app", story.app, env=other.env)
        assert "Reproduced" in replayed.stdout, replayed.stderr


def test_a_filter_chooses_the_runs(story, file):
    done = command(story.server, "export", "--tag", story.tag, "--wrong", "-o", "-")

    entries = [line["run"]["id"] for line in map(json.loads, done.stdout_bytes.splitlines()) if "run" in line]
    assert entries == [story.original]


def test_a_failed_export_keeps_the_earlier_file(story, file):
    before = file.read_bytes()

    assert command(story.server, "export", "--tag", "no such tag", "-o", file).exit_code == 2
    assert file.read_bytes() == before and not list(file.parent.glob(".runs*"))


def pretty(data):
    return b"\n".join(json.dumps(json.loads(line), indent=2).encode() for line in data.splitlines())


@pytest.mark.parametrize(
    "save",
    [
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"),
        lambda data: pretty(data).replace(b"\n", b"\r\n"),
        lambda data: b"[" + b",".join(data.splitlines()) + b"]",
    ],
)
def test_a_file_as_people_save_it_reads_the_same(file, save, tmp_path, monkeypatch):
    clean = list(reading.parts(file))
    (tmp_path / "saved").write_bytes(save(file.read_bytes()))
    monkeypatch.setattr(documents, "_CHUNK", 7)

    assert list(reading.parts(tmp_path / "saved")) == clean


def test_a_file_cut_anywhere_is_known_to_be_cut(file, tmp_path):
    data = file.read_bytes()
    line_ends = [at + 1 for at, byte in enumerate(data[:-1]) if byte == ord("\n")]
    for size in [*range(1, len(data) - 1, 211), *line_ends, data.index("折".encode()) + 1]:
        (tmp_path / "cut").write_bytes(data[:size])
        with pytest.raises(BadFile, match="cut short"):
            list(reading.parts(tmp_path / "cut"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-20], "cut short"),
        (lambda data: data.replace(b'"version":1', b'"version":2', 1), "format version 2"),
        (lambda data: data + b'{"name": "a package.json"}', "neither a run nor OTLP"),
        (lambda data: data + b'{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "traceId"),
        (lambda data: data + b'{"resourceSpans": 3}', "must be an array"),
        (lambda data: data.replace(b'"runs":2}', b'"runs":2,}'), "line 6: not JSON"),
        (lambda data: b"\x89PNG" + data, "not UTF-8"),
        (lambda data: b"id,name\n", "not a recording"),
        (lambda data: b"", "holds no spans"),
    ],
)
def test_a_bad_file_gets_its_cause_and_imports_nothing(story, file, damage, cause, tmp_path):
    fresh = uuid.uuid4().hex
    data = file.read_bytes().replace(story.good.encode(), fresh.encode())
    (tmp_path / "bad").write_bytes(damage(data))

    done = command(story.server, "import", tmp_path / "bad")

    assert done.exit_code == 2 and cause in done.stderr
    assert story.server.client.get(f"/api/v1/runs/{fresh}").status_code == 404


def test_the_file_exporters_lines_are_imported_and_its_other_signals_skipped(server, tmp_path):
    run = uuid.uuid4().hex
    times = {"startTimeUnixNano": "1700000000000000000", "endTimeUnixNano": "1700000001000000000"}
    root = {"traceId": run, "spanId": "1" * 16, "parentSpanId": "", "name": "checkout", **times}
    child = root | {"spanId": "2" * 16, "parentSpanId": "1" * 16, "name": "charge", "status": {"code": 2}}
    lines = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in (child, root)]
    (tmp_path / "traces.json").write_text("\n".join(map(json.dumps, [{"resourceLogs": []}, *lines])))

    assert "Imported 1 run, 2 spans" in command(server, "import", tmp_path / "traces.json").stdout
    assert [step["status"] for step in server.get(f"/runs/{run}/steps")["items"]] == ["ok", "failed"]


def test_a_large_run_is_written_in_portions_that_lose_nothing():
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add(schema_url="kept").scope_spans.add().spans
    for number in range(1, 6):
        span = spans.add(trace_id=b"t" * 16, span_id=number.to_bytes(8), name="x" * 2**20)
        span.attributes.add(key="bytes").value.bytes_value = b"\xff\xfe"
        span.attributes.add(key="float").value.double_value = float("-inf")
        span.attributes.add(key="zero").value.int_value = 0

    written = [json.dumps(otlp_json.to_document(each), allow_nan=False) for each in writing.portions(request)]

    read = [otlp_json.from_document(json.loads(line)) for line in written]
    assert len(read) == 5 and {each.resource_spans[0].schema_url for each in read} == {"kept"}
    assert [span for each in read for span in reading.spans_in(each)] == list(spans)


def test_a_file_is_shown_as_the_collector_shows_its_run(story, file):
    from_file = command(story.server, "show", file, "--run", story.original[:8]).stdout

    assert "write_letter" in from_file and from_file in command(story.server, "show", story.original).stdout
    assert story.good in command(story.server, "show", file).stdout


def test_a_file_is_replayed_with_no_server_and_holds_are_asked_in_the_terminal(story, file):
    replays = story.server.get("/replays", run=story.original)["items"]
    arguments = ("replay", file, "--run", story.original, "--from", "quote", "--app", story.app)
    env = story.env | FIXED | {"FLIGHTREEL_ENDPOINT": story.model.origin + "/no-collector"}

    terminal = Terminal(*arguments, cwd=story.folder, env=env)
    terminal.answer("What now?", "answer")
    terminal.answer("The answer as JSON", "")
    unattended = story.cli(*arguments, "--json", env=env)

    assert terminal.end() == 0 and "Diverged at quote" in terminal.screen, terminal.screen
    assert unattended.returncode == 1 and json.loads(unattended.stdout)["status"] == "paused"
    assert story.refunded == ["100"] and story.server.get("/replays", run=story.original)["items"] == replays
