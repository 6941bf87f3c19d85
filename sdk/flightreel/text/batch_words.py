"""The sentences and tables of a batch's report, which every form of it shares. Nothing here is escaped."""

from flightreel.comparison.batches import JUDGED
from flightreel.schema.batches import Batch, BatchItem, ChangedCode, Figure
from flightreel.text import terminal

FIGURE_HEADER = ("Mean per run", "Original", "Replay", "Change")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def verdict(name: str | None) -> str:
    return (name or "no verdict").replace("_", " ")


def title(batch: Batch) -> str:
    request, trial = batch.request, batch.trial
    if request.repeat:
        return f"One replay, {count(batch.total, 'time')}"
    what = request.node or ("The change" if trial and trial.base else "Today's code")
    since = f" since {trial.base}" if trial and trial.base else ""
    suite = f" of {suite}" if (suite := request.filters.get("suite")) else ""
    return f"{what}{since} on {count(batch.total, 'recorded run')}{suite}"


def counts(batch: Batch) -> list[tuple[int, str]]:
    found = [(number, verdict(name)) for name, number in batch.verdicts.items() if number]
    return found + [(batch.unjudged, "without a verdict")] * bool(batch.unjudged)


def conclusion(batch: Batch) -> str:
    if batch.status == "running":
        return "Still running."
    return f"{'Passed' if batch.passed else 'Failed'}. {' '.join(remarks(batch))}".strip()


def remarks(batch: Batch) -> list[str]:
    """Why it failed, or what its passing does not cover."""
    left = batch.total - sum(batch.verdicts[name] for name in JUDGED)
    if not batch.passed or batch.request.repeat:
        return batch.objections
    return [f"{count(left, 'run')} could not be judged."] * bool(left) + [
        "Some changed code was reached by no run."
    ] * bool(unreached(batch))


def choice(batch: Batch) -> str | None:
    if not (batch.trial and batch.total):
        return None
    runs, paths = count(batch.trial.candidates, "run"), count(batch.trial.paths, "path")
    return f"Chosen from {runs}, and covering {paths}."


def change(code: ChangedCode) -> str:
    how = "" if code.change == "changed" else f" ({code.change})"
    return code.name if code.kind == "lines" else f"{code.kind} {code.name}{how}"


def reached(batch: Batch) -> list[str]:
    return [change(code) for code in batch.trial.changes if code.reached] if batch.trial else []


def unreached(batch: Batch) -> list[str]:
    return [change(code) for code in batch.trial.unreached] if batch.trial else []


def figure(of: Figure) -> list[str]:
    def shown(value: float) -> str:
        if of.unit == "ms":
            return terminal.duration(value)
        return {
            "score": f"{value:.3g}",
            "tokens": f"{value:,.0f}",
            "dollars": f"${value:.{2 if value >= 1 else 5}f}",
        }[of.unit]

    gain = of.after - of.before
    relative = f"{gain:+.3g}" if of.unit == "score" or not of.before else f"{gain / of.before:+.0%}"
    return [of.name, shown(of.before), shown(of.after), relative if abs(gain) > 1e-12 else "same"]


def outcome(item: BatchItem) -> str:
    finding = item.finding
    scores = [f"{name} {score:.3g}" for name, score in finding.after.scores.items()] if finding.after else []
    return ", ".join([finding.wording or item.status, *scores])
