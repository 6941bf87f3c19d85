"""A batch's report as a file: Markdown for a pull request, or JUnit XML for a CI server."""

import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flightreel.comparison.batches import JUDGED, difference_of, ground_of
from flightreel.schema.batches import Batch, Difference, DifferenceGroup
from flightreel.text import batch_words as words
from flightreel.text import terminal
from flightreel.text.steps import SHORT_ID

PageUrl = Callable[[str], str] | None
"""Gives the address of a path in the dashboard, if a collector has the batch."""

_MOST_GROUPS, _MOST_LINES, _MOST_IDS = 15, 30, 5
"""A comment on GitHub takes 65,536 characters."""
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def markdown(batch: Batch, page_url: PageUrl = None) -> str:
    counts = ", ".join(f"{number} {name}" for number, name in words.counts(batch))
    link = f"[The whole report]({page_url('/batches/' + batch.id)})" if page_url else None
    figures = [[_code(name).replace("|", "\\|"), *rest] for name, *rest in map(words.figure, batch.figures)]
    parts = [
        f"### flightreel: {'passed' if batch.passed else 'failed'}",
        " ".join(
            filter(
                None,
                (f"{_code(words.title(batch))}: {counts or 'none replayed'}.", words.choice(batch), link),
            )
        ),
        "\n".join(f"- {_text(remark)}" for remark in words.remarks(batch)),
        *("\n\n".join(_group(group, page_url)) for group in batch.differences[:_MOST_GROUPS]),
        f"And {len(batch.differences) - _MOST_GROUPS} rarer differences."
        * (len(batch.differences) > _MOST_GROUPS),
        _table([words.FIGURE_HEADER, ["---", "--:", "--:", "--:"], *figures]) if figures else "",
        _listed("Changed code that no run reached", [_code(each) for each in words.unreached(batch)]),
        _listed("Changed code that runs reached", [_code(each) for each in words.reached(batch)]),
        _listed(
            "Caveats",
            [
                f"{each.label}, in {words.count(each.count, 'run')}: {_code(f'{each.name}. {each.detail}')}"
                for each in batch.caveats
            ],
        ),
        _text((batch.trial and batch.trial.unfenced) or ""),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _group(group: DifferenceGroup, page_url: PageUrl) -> Iterator[str]:
    yield f"**{group.count} {words.verdict(group.verdict)}:** {_code(group.difference.title)}"
    if details := _details(group.difference):
        fence = "`" * max(3, _longest_backticks(details) + 1)
        yield f"{fence}diff\n{details}\n{fence}"
    runs = [
        f"[{run_id[:SHORT_ID]}]({page_url('/runs/' + run_id)})" if page_url else _code(run_id[:SHORT_ID])
        for run_id in group.original_ids[:_MOST_IDS]
    ]
    replay = (
        f" [See the replay]({page_url('/replays/' + group.replay_id)})."
        if page_url and group.replay_id
        else ""
    )
    yield f"Runs: {', '.join(runs)}{' and more' * (group.count > _MOST_IDS)}.{replay}"


def _details(difference: Difference) -> str:
    lines = [f"! {difference.error}"] if difference.error else []
    for example in difference.examples:
        sides = (("-", example.before), ("+", example.after))
        lines += [f"@@ {example.path} @@", *(f"{sign} {text}" for sign, text in sides if text is not None)]
    return "\n".join(terminal.line(line, 700) for line in lines)


def _listed(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
    return (
        "\n".join([f"**{title}**\n", *(f"- {line}" for line in (*lines[:_MOST_LINES], *more))])
        if lines
        else ""
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _code(text: str) -> str:
    """Recorded text, where it can neither link, mention anyone nor format."""
    flat = terminal.line(text, 300)
    ticks = "`" * (_longest_backticks(flat) + 1)
    return f"{ticks} {flat} {ticks}" if len(ticks) > 1 else f"`{flat}`"


def _text(sentence: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&@#|~]", r"\\\g<0>", terminal.line(sentence, 400))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def junit(batch: Batch, page_url: PageUrl = None) -> str:
    """One case for each run, and one for the batch as a whole, so that an empty one fails too."""
    suites = Element("testsuites")
    suite = SubElement(
        suites, "testsuite", name=_xml(words.title(batch)), timestamp=f"{batch.created_at:%Y-%m-%dT%H:%M:%S}"
    )
    whole = SubElement(suite, "testcase", classname="flightreel", name="gate")
    if not batch.passed:
        SubElement(whole, "failure", message=_xml(" ".join(batch.objections)))
    notes = [f"No run reached {each}" for each in words.unreached(batch)]
    notes += [": ".join((name, ", ".join(rest))) for name, *rest in map(words.figure, batch.figures)]
    SubElement(whole, "system-out").text = _xml("\n".join(notes))
    for item in batch.items:
        case = SubElement(
            suite, "testcase", classname="flightreel.runs", name=item.original_id or item.replay_id
        )
        difference = difference_of(item)
        message = _xml(words.outcome(item) + (f": {difference.title}" if difference else ""))
        lines = [_details(difference) if difference else ""]
        lines += [f"{each.label}: {each.name}. {each.detail}" for each in item.finding.caveats]
        lines += [page_url(f"/replays/{item.replay_id}")] if page_url and item.run_id else []
        details = _xml("\n".join(filter(None, lines)))
        if ground := ground_of(item, batch.request.fail_on):
            SubElement(case, "failure", message=message, type=ground).text = details
        elif item.finding.verdict not in JUDGED:
            SubElement(case, "skipped", message=message).text = details
        else:
            SubElement(case, "system-out").text = f"{message}\n{details}".strip()
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for name, found in totals.items():
        suite.set(name, str(len(suite.findall(found))))
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", terminal.plain(text))


FORMATS = {".md": markdown, ".xml": junit}
