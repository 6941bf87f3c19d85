from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from flightreel.comparison import batches, findings
from flightreel.gate import lines
from flightreel.schema.batches import BatchItem, BatchRequest, Difference, Example, Finding
from flightreel.text import batch_files
from flightreel.text.batches import report_text

ODD = "``` @team <img src=x> [a](b) \x1b[2J\x00\ufffe\n# title"


def report(*found, fail_on=("newly_failing",)):
    items = [
        BatchItem(replay_id="r", status="ok", run_id="", original_id=f"{n:032x}", finding=finding)
        for n, finding in enumerate(found)
    ]
    request = BatchRequest(whole=True, fail_on=list(fail_on))
    return batches.report("", request, items, status="done", created_at=datetime.now(UTC))


@pytest.mark.parametrize(
    ("seen", "fail_on", "passed"),
    [
        (["unchanged", "changed", "held", "set_apart", "inconclusive", None], ["newly_failing"], True),
        (["held", "set_apart", "inconclusive", None], ["newly_failing"], False),
        ([], ["newly_failing"], False),
        (["unchanged", None], ["unjudged"], False),
        (["still_failing"], ["changed"], False),
        (["newly_failing"], ["held"], True),
    ],
)
def test_what_fails_a_batch(seen, fail_on, passed):
    found = [Finding(verdict=verdict, difference=Difference(title="x")) for verdict in seen]
    batch = report(*found, fail_on=fail_on)
    assert batch.passed is passed
    assert (ElementTree.fromstring(batch_files.junit(batch)).find(".//failure") is None) is passed


@pytest.mark.parametrize(
    ("verdict", "passed"),
    [
        ("held", False),
        (None, False),
        ("inconclusive", False),
        ("newly_failing", False),
        ("changed", True),
        ("set_apart", True),
    ],
)
def test_by_default_a_new_payment_or_a_doubt_does_not_pass(verdict, passed):
    found = Finding(verdict="unchanged"), Finding(verdict=verdict)
    assert report(*found, fail_on=BatchRequest(whole=True).fail_on).passed is passed


def test_recorded_text_stays_text_in_every_report():
    difference = Difference(title=ODD, error=ODD, examples=[Example(path=ODD, before=ODD)])
    batch = report(Finding(verdict="newly_failing", difference=difference))

    markdown = batch_files.markdown(batch)
    outside = [part for at, part in enumerate(markdown.split("````")) if at % 2 == 0]

    assert markdown.count("@team") == 4 and not any("@team" in part for part in outside)
    assert "\n# title" not in markdown and "\x1b[2J" not in markdown + report_text(batch)
    assert "<img src=x>" in ElementTree.fromstring(batch_files.junit(batch)).findall(".//failure")[1].text


def test_an_example_of_long_texts_shows_where_they_part():
    example = findings.example("prompt", "x" * 900 + "kindly", "x" * 900 + "curtly" + "y" * 900)
    assert example.before.endswith("xkindly") and "xcurtlyy" in example.after and len(example.after) < 170


def test_only_statements_count_as_changed_lines(tmp_path):
    old, new = tmp_path / "old.py", tmp_path / "new.py"
    old.write_text(
        "class A:\n    def f(self, x):\n        if x:\n            return g(1, 2)\n        return 0\n"
    )
    new.write_bytes(
        b"\xef\xbb\xbfclass A:\r\n    def f(self, x):\r\n        'Said.'\r\n        if x > 1:  # why\r\n"
        b"            return g(\r\n                1, 2\r\n            )\r\n"
        b"        return (\r\n            -1)\r\n"
    )
    changed = lines.changed_statements(old, new)
    assert list(lines.stretches(changed, {4})) == [("4 in A.f", True), ("8-9 in A.f", False)]
