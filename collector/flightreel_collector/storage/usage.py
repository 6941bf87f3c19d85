"""A run's model calls, summed where they are priced alike, so that Costs need not read every step.

The table holds the runs that are not `running`. Those that are change too often, and are read from
their steps.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import add, itemgetter, sub
from typing import Any, NamedTuple, Protocol

import orjson

from flightreel_collector.storage.tables import USAGE_AMOUNTS, USAGE_LABELS

DAY_NS = 86_400 * 10**9
# Long prompts cost more per token. Providers draw those lines at round numbers from here on.
_SHORT_PROMPT, _PROMPT_BAND = 32_000, 4_000
EXTRA_UNITS = USAGE_AMOUNTS[4:]
_NO_EXTRAS = (0,) * len(EXTRA_UNITS)
_labels_of = itemgetter(*USAGE_LABELS)


class ModelCall(Protocol):
    @property
    def model(self) -> str | None: ...
    @property
    def prompt_tokens(self) -> int: ...
    @property
    def completion_tokens(self) -> int: ...
    @property
    def cached_tokens(self) -> int: ...
    @property
    def start_ns(self) -> int: ...
    @property
    def provider(self) -> str | None: ...
    @property
    def host(self) -> str | None: ...
    @property
    def extra_usage(self) -> Mapping[str, int] | str | None:
        """As JSON text, where it comes straight from its column."""


class Tariff(NamedTuple):
    """With the day, all that the price of a token depends on."""

    size: int
    """The longest prompt of its band."""
    provider: str
    host: str
    model: str

    @staticmethod
    @lru_cache(maxsize=4096)
    def read(written: str) -> "Tariff":
        size, *names = written.split("\x1f", 3)
        return Tariff(int(size), *names)


def tariff_of(call: ModelCall) -> str:
    """As one text, which a database groups by far more quickly than by four."""
    size = max(_SHORT_PROMPT, -(-call.prompt_tokens // _PROMPT_BAND) * _PROMPT_BAND)
    return f"{size}\x1f{call.provider or ''}\x1f{call.host or ''}\x1f{call.model or ''}"


def amounts_of(call: ModelCall) -> tuple[int, ...]:
    """In the order of `USAGE_AMOUNTS`."""
    prompt, extras = call.prompt_tokens, _NO_EXTRAS
    if extra := call.extra_usage:
        counts = orjson.loads(extra) if isinstance(extra, str) else extra
        extras = tuple(counts.get(unit, 0) for unit in EXTRA_UNITS)
    return 1, prompt, call.completion_tokens, min(call.cached_tokens, prompt), *extras


class Usage(dict[tuple[str, int], tuple[int, ...]]):
    """One run's amounts, by tariff and day."""

    def count(self, call: ModelCall, counts: bool = True) -> None:
        """Adds a call, or takes back one that turns out to be another's duplicate."""
        key, amounts = (tariff_of(call), call.start_ns // DAY_NS), amounts_of(call)
        before = self.get(key)
        self[key] = tuple(map(add if counts else sub, before, amounts)) if before else amounts

    def rows(self, run_id: str, run: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
        labels = _labels_of(run)
        for number, (key, amounts) in enumerate(self.items()):
            if amounts[0]:
                yield run_id, number, *key, *amounts, *labels
