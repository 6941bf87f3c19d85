"""Reads a step's recorded lines, for the page, the API, the command line and MCP alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

from pydantic import ValidationError

from flightreel.core.errors import UserError
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import CALL_KINDS, Kind, Origin, Status
from flightreel.schema.lines import Change, Container, Line, Lines, SourceFile, Trace
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step, StepDetail
from flightreel.values.markers import MASK

if TYPE_CHECKING:
    from flightreel.schema.replays import ReplayRequest

BROKE_OFF = "The lines end before the step did: it reached the recursion limit, or called sys.settrace."
PREVIEW = 200
MOST_CHANGES = 8
"""Of one variable on one line. With more, the variable as a whole is the change."""
_NESTED_PREVIEW = 80
_DEEPEST = 10
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}", "object": "()"}

Changed: TypeAlias = tuple[str, str, int | None, int | None]
"""A variable, the path within it, and the numbers of the values before and after."""


class NoLines(UserError, LookupError):
    pass


def traced_steps(recording: RecordedRun) -> list[StepDetail]:
    ran = [
        step
        for step in recording.steps
        if step.origin is not Origin.RECORDED and (step.kind is Kind.TOOL or step.kind not in CALL_KINDS)
    ]
    return [step for step in recording.details(ran) if step.line_count]


def opening_step(recording: RecordedRun, request: "ReplayRequest") -> Step:
    """The innermost step with lines that failed, or else the first from the chosen one on."""
    traced = {step.id for step in traced_steps(recording)}
    cause = recording.get(recording.run.cause_step_id)
    failed = [step for step in recording.path(cause) if step.status is Status.FAILED] if cause else []
    wanted = request.step_id
    chosen = next(
        (step for step in recording.steps if wanted and step.replays_step == wanted), recording.root
    )
    around = {step.id for step in recording.path(chosen)[:-1]}
    later = recording.descendants(chosen)
    if request.scope != "node":
        later = [step for step in recording.steps if step.start_ns >= chosen.start_ns]
    candidates = (*reversed(failed), chosen, *later)
    return next((step for step in candidates if step.id in traced and step.id not in around), chosen)


class StepLines:
    def __init__(self, step: StepDetail) -> None:
        if not step.trace:
            raise NoLines(
                f'No lines of {step.name} were recorded. Replay it with --lines, or `"lines": true`. '
                "Only the project's own code has lines, and a step that is served runs none."
            )
        try:
            self.trace = Trace.model_validate_json(step.trace)
        except ValidationError:
            raise NoLines(f"The lines of {step.name} are damaged. Replay it with --lines again.") from None
        self.step = step

    @cached_property
    def previews(self) -> list[str]:
        """Each value on one line."""
        found: list[str] = []
        for value in self.trace.values:
            found.append(value if isinstance(value, str) else _preview(value, found))
        return found

    @cached_property
    def changes(self) -> list[list[Changed]]:
        """What each moment changed, down to the parts that differ."""
        variables = [dict[str, int | None](call["arguments"]) for call in self.trace.calls]
        found = []
        for moment in self.trace.moments:
            own, changed = variables[moment["call"]], list[Changed]()
            for name, after in moment.get("changed", {}).items():
                before, own[name] = own.get(name), after
                if before != after or (after is not None and self.trace.values[after] == MASK):
                    parts = list(self._differences("", before, after, _DEEPEST))
                    whole = not 0 < len(parts) <= MOST_CHANGES
                    changed += [(name, *part) for part in ([("", before, after)] if whole else parts)]
            found.append(changed)
        return found

    @cached_property
    def callers(self) -> list[int | None]:
        """For each moment, the one that called its function."""
        of_call: dict[int, int] = {}
        found = []
        for moment in self.trace.moments:
            if "caller" in moment:
                of_call[moment["call"]] = moment["caller"]
            found.append(of_call.get(moment["call"]))
        return found

    @cached_property
    def raised_at(self) -> int | None:
        """Where the exception began that last passed through the step's code."""
        moments = self.trace.moments
        if self.trace.broke_off and self.step.exception_type == "RecursionError":
            return len(moments) - 1
        raising = [at for at, moment in enumerate(moments) if "raised" in moment]
        if self.step.status is not Status.FAILED or not raising:
            return None
        kind = (self.step.exception_type or "").rpartition(".")[2]
        escaped = {moment["call"] for moment in moments if moment.get("escaped")}
        fatal = [at for at in raising if moments[at]["call"] in escaped]
        alike = [at for at in fatal if self.previews[moments[at]["raised"]].startswith(f"{kind}(")]
        if not fatal:  # every one was caught, and the failure is a library's
            return None
        return moments[(alike or fatal)[-1]].get("origin")

    def variables_at(self, index: int) -> dict[str, int]:
        """Those of the line's function, once the line has run."""
        call = self.trace.moments[index]["call"]
        found = dict[str, int | None](self.trace.calls[call]["arguments"])
        for moment in self.trace.moments[: index + 1]:
            if moment["call"] == call:
                found |= moment.get("changed", {})
        return {name: number for name, number in found.items() if number is not None}

    def members(self, value: Container) -> dict[str, int]:
        """By what follows the container in a path."""
        items = value["items"]
        if value["keys"] is not None:
            shape = ".{}" if value["form"] == "object" else "[{}]"
            return {
                shape.format(self.previews[key]): item for key, item in zip(value["keys"], items, strict=True)
            }
        first = len(items) - value.get("last", 0)
        return {
            f"[{at if at < first else value['size'] - len(items) + at}]": item
            for at, item in enumerate(items)
        }

    def listed(self, start: int = 0, limit: int | None = None) -> Lines:
        total = len(self.trace.moments)
        end = total if limit is None else min(total, start + limit)
        return Lines(
            items=list(self._lines(start, end)),
            next=str(end) if end < total else None,
            total=total,
            left_out=self.trace.left_out,
            broke_off=self.trace.broke_off,
            raised_at=self.raised_at,
            files=list(self._files()),
        )

    def _differences(
        self, path: str, before: int | None, after: int | None, depth: int
    ) -> Iterator[tuple[str, int | None, int | None]]:
        old, new = ("" if each is None else self.trace.values[each] for each in (before, after))
        if isinstance(old, str) or isinstance(new, str) or old["type"] != new["type"] or new["form"] == "set":
            yield path, before, after
            return
        was, now = self.members(old), self.members(new)
        if new["size"] > len(now) or old["size"] > len(was):
            # An item that has only moved into the part that is left out has not gone.
            was = {key: item for key, item in was.items() if key in now}
            if new["size"] < old["size"] or len(now) - len(was) > new["size"] - old["size"]:
                was = now = {}
        differing = [key for key in {**was, **now} if was.get(key) != now.get(key)]
        if (
            not (differing and depth)
            or len(differing) > MOST_CHANGES
            or (path == "" and _replaced(differing, was, now))
        ):
            yield path, before, after
            return
        for key in differing:
            yield from self._differences(path + key, was.get(key), now.get(key), depth - 1)

    def _lines(self, start: int, end: int) -> Iterator[Line]:
        trace, depths, begun = self.trace, list[int](), set[int]()
        logs: dict[int | None, list[str]] = {}
        for entry in self.step.logs:
            logs.setdefault(entry.moment, []).append(entry.message)

        def text(number: int | None) -> str | None:
            return None if number is None else self.previews[number]

        for at, (moment, caller) in enumerate(zip(trace.moments[:end], self.callers, strict=False)):
            depths.append(0 if caller is None else depths[caller] + 1)
            is_first = moment["call"] not in begun
            begun.add(moment["call"])
            if at < start:
                continue
            call = trace.calls[moment["call"]]
            function = trace.functions[call["function"]]
            file = trace.files[function["file"]]
            yield Line(
                index=at,
                file=file["path"],
                line=moment["line"],
                function=function["name"],
                source=file["source"].get(moment["line"], "").strip(),
                depth=depths[at],
                beside=call["beside"],
                arguments={name: self.previews[n] for name, n in call["arguments"].items()}
                if is_first
                else None,
                changed=[
                    Change(path=name + path, before=text(before), after=text(after))
                    for name, path, before, after in self.changes[at]
                ],
                steps=moment.get("steps", []),
                logs=logs.get(at, []),
                returned=text(moment.get("returned")),
                yielded=text(moment.get("yielded")),
                raised=text(moment.get("raised")),
                left_out=moment.get("left_out", 0),
                left_out_inside=moment.get("left_out_inside", 0),
            )

    def _files(self) -> Iterator[SourceFile]:
        trace = self.trace
        ran = {
            (trace.functions[trace.calls[m["call"]]["function"]]["file"], m["line"]) for m in trace.moments
        }
        for number, file in enumerate(trace.files):
            own = [function for function in trace.functions if function["file"] == number]
            could = {line for function in own for line, _ in function["statements"]}
            not_run = sorted(line for line in could if (number, line) not in ran)
            yield SourceFile(path=file["path"], source=file["source"], not_run=not_run)


def _replaced(differing: list[str], was: dict[str, int], now: dict[str, int]) -> bool:
    """Most of it differs, as when a loop's variable moves on to the next record."""
    return len(differing) > 1 and 2 * len(differing) > max(len(was), len(now))


def _preview(value: Container, known: list[str]) -> str:
    form, name, items, keys = value["form"], value["type"], value["items"], value["keys"]
    opening, closing = _BRACKETS[form][0], _BRACKETS[form][1]
    if name != form or (form == "set" and not value["size"]):
        is_call = form in ("object", "tuple") or not value["size"]
        opening, closing = (f"{name}(", ")") if is_call else (f"{name}({opening}", f"{closing})")
    elif form == "tuple" and value["size"] == 1:
        closing = ",)"
    parts, room = list[str](), PREVIEW - 30
    for at, item in enumerate(items[: len(items) - value.get("last", 0)]):
        text = known[item]
        if len(text) > _NESTED_PREVIEW and len(items) > 1:
            text = f"{text[:_NESTED_PREVIEW]}…"
        if keys is not None:
            text = f"{known[keys[at]][:_NESTED_PREVIEW]}{'=' if form == 'object' else ': '}{text}"
        if (room := room - len(text) - 2) < 0 and parts:
            break
        parts.append(text if len(text) <= PREVIEW else f"{text[:PREVIEW]}…")
    if len(parts) < value["size"]:
        parts.append(f"… {value['size']:,} in all")
    return f"{opening}{', '.join(parts)}{closing}"
