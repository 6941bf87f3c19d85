"""Scores, links, failures and costs as lines of text, for the command line and MCP."""

from flightreel.client import Client
from flightreel.core.spanformat import Json
from flightreel.schema.runs import Run
from flightreel.schema.scores import Score
from flightreel.text import terminal
from flightreel.text.steps import SHORT_ID

_MOST = 10
_TROUBLES = {"died": "Process died", "marked_wrong": "Marked wrong"}


def about_run(client: Client, run: Run) -> list[str]:
    """Its scores, and the runs of other services that it is linked to."""
    lines = []
    if run.scores:
        for score in map(
            Score.model_validate, client.request("GET", f"/runs/{run.id}/scores")["items"][:_MOST]
        ):
            comment = f": {terminal.line(score.comment, 300)}" if score.comment else ""
            lines.append(terminal.line(f"Score {score} (by {score.author})") + comment)
    links = client.request("GET", f"/runs/{run.id}/links")
    for words, linked in (
        ("Called by", [links["called_by"]] if links["called_by"] else []),
        ("Called", links["calls"]),
        ("In one trace with", links["same_trace"]),
    ):
        for link in linked[:_MOST]:
            other, step = link["run"], f", from step {link['step_id']}" * bool(link["step_id"])
            about = f"{other['name']} in {other['service']}, {other['status']}"
            lines.append(terminal.line(f"{words} run {other['id'][:SHORT_ID]} ({about}){step}"))
    return lines


def failure_title(group: Json) -> str:
    what = group["score"] or _TROUBLES.get(group["trouble"]) or group["error_type"] or "Error"
    place = " / ".join(dict.fromkeys(filter(None, (group["graph"], group["node"]))))
    back = group["regression"] and group["regression"]["code_version"]
    return terminal.line(f"{what} in {place}" + (f", back with {back}" if back else ""), 160)


def spent_by(costs: Json, by: str) -> list[Json]:
    """Rows that add up to the total."""
    return [*costs[f"{by}s"], *filter(None, [costs["others"].get(by)])]


def dollars(spent: Json) -> str:
    if spent["unpriced_calls"] == spent["calls"] > 0:
        return "no price"
    return "at least " * bool(spent["unpriced_calls"]) + f"${spent['cost']:,.4f}"
