"""What an alert says. It holds names and figures, and no recorded value unless its rule asks for details."""

import re
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from flightreel_collector.alerts.rules import Trigger

TITLES = {
    "new_failure": "New failure",
    "regression": "Regression",
    "failure_rate": "High failure rate",
    "cost": "High cost",
    "score": "Bad score",
    "pause": "A run is waiting",
    "test": "Test",
}
_LONGEST = 300
_INERT = str.maketrans(
    {"`": "'", "\\": "＼", "<": "‹", ">": "›", "[": "［", "]": "］", "&": "＆", "@": "@\u200b"}
)


class Event(BaseModel):
    event: Trigger | Literal["test"]
    path: str
    """The page to look at."""
    run_id: str | None = None
    graph: str | None = None
    service: str | None = None
    environment: str | None = None
    code_version: str | None = None
    node: str | None = None
    error_type: str | None = None
    trouble: str | None = None
    score: str | None = None
    value: float | None = None
    """The rate, or the cost."""
    limit: float | None = None
    runs: int | None = None
    minutes: float | None = None

    def sentence(self, quote: Callable[[str], str] = str) -> str:
        """`quote` is given every recorded name."""
        place = " / ".join(quote(name) for name in dict.fromkeys((self.graph, self.node)) if name)
        where = f" in {place}" * bool(place)
        scope = ", ".join(quote(name) for name in (self.service, self.environment) if name)
        where += f" ({scope})" * bool(scope)
        version = f", with code {quote(self.code_version)}" if self.code_version else ""
        score = f"A bad {quote(self.score or '')} score"
        what = {"died": "A dead process", "marked_wrong": "A wrong answer", "bad_score": score}.get(
            self.trouble or "", quote(self.error_type or "An error")
        )
        value, limit, minutes = self.value or 0, self.limit or 0, f"{self.minutes or 0:g} min"
        return {
            "new_failure": f"{what}{where}{version}.",
            "regression": f"{what} is back{where}{version}.",
            "failure_rate": f"{value:.0%} of {self.runs} runs{where} failed within {minutes}. "
            f"The limit is {100 * limit:g}%.",
            "cost": f"Model calls{where} cost ${value:,.2f} within {minutes}. The limit is ${limit:g}.",
            "score": f"{score}{where}" + f", on {self.runs} runs" * ((self.runs or 0) > 1) + ".",
            "pause": f"A run has waited {minutes} for a person{where}.",
            "test": "This alert reaches you.",
        }[self.event]


def as_code(text: str) -> str:
    """Recorded text for a chat, where it can then mention nobody, link nowhere and format nothing."""
    line = "".join(each if each.isprintable() else " " for each in text[:_LONGEST]).translate(_INERT)
    # Some chats show the backticks as they are, and make a link of a bare domain.
    return "`" + re.sub(r":(?=//)|\.(?=[^\W\d]{2})", "\\g<0>\u200b", line).strip() + "`"
