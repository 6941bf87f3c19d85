"""The run filters in a page's URL, as the pages that share the filter bar read them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar

from fastapi import Depends, Request, Response
from pydantic import ValidationError

from flightreel.core.spanformat import Status
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_web.rendering import is_fragment, render
from flightreel_web.views.formats import moment

_SPANS = {
    "15m": ("Last 15 minutes", timedelta(minutes=15)),
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
}
_IN_THE_BAR = {
    "q": "Search",
    "name": "Graph",
    "status": "Status",
    "range": "Time",
    "since": "From",
    "until": "To",
}
_TROUBLES = {
    "": "Any",
    "error": "A failed step",
    "died": "Process died",
    "marked_wrong": "Marked wrong",
    "failed_or_recovered": "Failed or recovered",
}
_SEPARATORS = {"node": "|", "erring_node": "|", "score": "|", "trouble": ",", "without": ","}
_YES_OR_NO = {"": "Any", "true": "Yes", "false": "No"}


@dataclass(frozen=True)
class Field:
    label: str
    example: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    rare: bool = False
    """Links set it; the form offers it only while it is set."""


@dataclass(frozen=True)
class RunQuery:
    given: dict[str, str]
    """As the URL spells them."""
    filters: RunFilters

    STATUSES: ClassVar = {"": "Any status", "recovered": "ok, with a failed step"} | {
        s.value: s.value for s in Status
    }
    RANGES: ClassVar = (
        {"": "Any time"} | {name: span[0] for name, span in _SPANS.items()} | {"custom": "Custom…"}
    )
    FIELDS: ClassVar = {
        "replays": Field("Replays", options={"": "Left out", "include": "Included", "only": "Only replays"}),
        "node": Field("Visited node"),
        "tool": Field("Called tool"),
        "argument": Field("Tool argument", "value, or key=value"),
        "failed_node": Field("Failed in node"),
        "error_type": Field("Exception class"),
        "model": Field("Model"),
        "service": Field("Service"),
        "environment": Field("Environment"),
        "code_version": Field("Code version"),
        "suite": Field("Suite"),
        "thread": Field("Thread"),
        "user": Field("User"),
        "tag": Field("Tag"),
        "score": Field("Score", "helpful<0.5"),
        "external_id": Field("External id"),
        "min_duration_ms": Field("Milliseconds, at least"),
        "max_duration_ms": Field("Milliseconds, at most"),
        "wrong": Field("Marked wrong", options=_YES_OR_NO),
        "min_tokens": Field("Tokens, at least"),
        "max_tokens": Field("Tokens, at most"),
        "pinned": Field("Pinned", options=_YES_OR_NO),
        "erring_node": Field("With a failed visit of", rare=True),
        "trouble": Field("Trouble", options=_TROUBLES, rare=True),
        "without": Field("Without", rare=True),
        "module": Field("Graph's module", rare=True),
        "graph_id": Field("Graph id", rare=True),
        "replay_of": Field("Replay of", rare=True),
    }

    @classmethod
    def label(cls, name: str) -> str:
        return cls.FIELDS[name].label if name in cls.FIELDS else _IN_THE_BAR.get(name, name)

    def active(self) -> Iterator[tuple[str, str, str]]:
        """Each filter in force: its name, its label and its value in words."""
        captions = {"status": self.STATUSES, "range": self.RANGES} | {
            n: f.options for n, f in self.FIELDS.items()
        }
        for name, value in self.given.items():
            yield name, self.label(name), captions.get(name, {}).get(value, value)

    def narrowed(self, **more: object) -> dict[str, object]:
        """The parameters of a link that lists some of these runs, and no others."""
        for name, separator in _SEPARATORS.items():
            if name in more and name in self.given:
                both = [*self.given[name].split(separator), *str(more[name]).split(separator)]
                more[name] = separator.join(dict.fromkeys(both))
        return {**self.given, **more}

    def between(self, start: datetime, end: datetime, **more: object) -> dict[str, object]:
        """A chart's first and last bars may reach beyond the time that was asked for."""
        since, until = self.filters.since, self.filters.until
        start, end = max(start, moment(since or start)), min(end, moment(until or end))
        return self.narrowed(range=None, since=start, until=end, **more)

    def instant(self, name: str) -> str:
        return moment(getattr(self.filters, name)).isoformat() if name in self.given else ""


async def _read(request: Request) -> RunQuery:
    known = {*RunFilters.model_fields, "range"}
    given = {name: text for name, text in request.query_params.items() if name in known and text.strip()}
    values: dict[str, Any] = dict(given)
    if span := values.pop("range", None):
        if span not in _SPANS:
            raise Invalid(f"The time range “{span[:40]}” is not one of {', '.join(_SPANS)}.")
        values.setdefault("since", datetime.now(UTC) - _SPANS[span][1])
    try:
        filters = RunFilters.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name, reason = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
        raise Invalid(
            f"The filter “{RunQuery.label(name)}” cannot be “{given[name][:80]}”. {reason}."
        ) from None
    if any(when and not 1970 <= when.year < 2262 for when in (filters.since, filters.until)):
        raise Invalid("A time filter must lie between the years 1970 and 2261.")
    if filters.since and filters.until and moment(filters.since) >= moment(filters.until):
        raise Invalid("The time range ends before it begins.")
    return RunQuery(given, filters)


Filters = Annotated[RunQuery, Depends(_read)]


def render_filtered(
    request: Request,
    collector: Collector,
    who: Principal,
    folder: str,
    query: RunQuery,
    any_graph: str = "All graphs",
    **context: Any,
) -> Response:
    """The folder's whole page, or only its results when the filter bar asks."""
    if is_fragment(request):
        return render(request, who, f"{folder}/results.html", query=query, **context)
    options = {"": any_graph} | {name: name for name in runs.facets(collector).names if name}
    return render(request, who, f"{folder}/page.html", query=query, graph_options=options, **context)
