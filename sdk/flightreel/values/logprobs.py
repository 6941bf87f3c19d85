"""A model's log probabilities spell its reply token by token, and so would spell a secret in it."""

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from flightreel.core.spanformat import Json
from flightreel.values.markers import MASK

FIELDS = frozenset({"logprobs", "logprobsResult", "logprobs_result"})
"""The names under which providers and their clients keep them."""

_CHOSEN = {"chosenCandidates": "topCandidates", "chosen_candidates": "top_candidates"}
_TOKEN_CLASSES = frozenset({"ChatCompletionTokenLogprob", "Logprob"})
_EMPTIED = ("bytes", "top_logprobs", "topLogprobs", "candidates")
_IDS = ("id", "tokenId", "token_id")


class _Token(NamedTuple):
    holder: Any
    key: int | str
    """Its text is `holder[key]`."""
    others: Any = None
    """The likely tokens in its place, where those are kept apart from it."""

    def utf8(self) -> bytes:
        """A token may be part of a character, which only its bytes tell."""
        with suppress(TypeError, ValueError):
            if (
                isinstance(self.holder, dict)
                and isinstance(given := self.holder.get("bytes"), list)
                and given
            ):
                return bytes(given)
        text = self.holder[self.key]
        return text.encode(errors="replace") if isinstance(text, str) else MASK.encode()

    def hide(self, text: str) -> None:
        self.holder[self.key] = text
        for part in (self.holder, self.others):
            if isinstance(part, dict) and (part is self.holder or "candidates" in part):
                part.update({name: [] for name in _EMPTIED if part.get(name)})
                part.update({name: 0 for name in _IDS if part.get(name)})
            elif isinstance(part, dict):  # by their text
                part.clear()


def is_chosen_token(item: Any) -> bool:
    """As a dict or as a client's object. A list of such spells a text, and one of alternatives does not."""
    if type(item) is dict:
        return "top_logprobs" in item and "token" in item
    return type(item).__name__ in _TOKEN_CLASSES


def mask(logprobs: Json, mask_text: Callable[[str], str]) -> None:
    """Changes the tokens that are part of a secret, in place. Their probabilities stay."""
    mask_events([{"logprobs": logprobs}], mask_text)


def mask_events(events: list[Json], mask_text: Callable[[str], str]) -> list[int]:
    """The same for a stream, whose events each carry a few tokens. Returns which of them it changed."""
    texts: dict[tuple[Any, ...], list[tuple[int, _Token]]] = defaultdict(list)
    for number, event in enumerate(events):
        for place, token in _search(event, ()):
            texts[place].append((number, token))
    changed = set()
    for found in texts.values():
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        pieces = [decode(token.utf8()) for _, token in found]
        if (masked := mask_text(text := "".join(pieces))) == text and MASK not in text:
            continue
        hidden, at, within = _hidden(text, masked), 0, False
        for (number, token), piece in zip(found, pieces, strict=True):
            continues, within = within, any(hidden[at : at + max(len(piece), 1)])
            if within:
                token.hide("" if continues else MASK)
                changed.add(number)
            at += len(piece)
    return sorted(changed)


def _search(json: Json, place: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], _Token]]:
    """Each token, with what tells its text from those of other choices and other kinds of event."""
    if isinstance(json, list):
        for item in json:
            yield from _search(item, place)
    elif isinstance(json, dict):
        place += str(json.get("type", "")), str(json.get("index") or 0)
        for name, item in json.items():
            if name in FIELDS:
                yield from (((*place, part), token) for part, token in _tokens(item))
            else:
                yield from _search(item, (*place, name))


def _tokens(json: Json, part: str = "") -> Iterator[tuple[str, _Token]]:
    if isinstance(json, list):
        for entry in json:
            if isinstance(entry, dict) and "token" in entry:
                yield part, _Token(entry, "token")
    elif isinstance(json, dict):
        for name, items in json.items():
            if not isinstance(items, list):
                continue
            others = json.get(_CHOSEN.get(name, "top_logprobs"))
            rivals = iter(others if isinstance(others, list) else ())
            if name == "tokens":  # of the Completions API
                yield from ((name, _Token(items, at, next(rivals, None))) for at in range(len(items)))
            elif name != "top_logprobs":
                for _, token in _tokens(items):
                    yield name, token._replace(others=next(rivals, None))


def _hidden(text: str, masked: str) -> bytearray:
    """A 1 for each character that masking took. Where the rest fits in several ways, it errs on that side."""
    hidden = bytearray(b"\1" * len(text))
    first, *kept = masked.split(MASK)
    if not (kept and text.startswith(first) and text.endswith(last := kept.pop())):
        return hidden  # a `redact=` function has rewritten it
    earliest, at = [], len(first)
    for part in kept:
        if (at := text.find(part, at)) < 0:
            return hidden
        earliest.append(at)
        at += len(part)
    at = len(text) - len(last)
    spans = [(0, len(first)), (at, len(text))]
    for part, begin in zip(kept[::-1], earliest[::-1], strict=True):
        if (at := text.rfind(part, 0, at)) < 0:
            return hidden
        spans.append((at, max(at, begin + len(part))))
    for begin, end in spans:
        hidden[begin:end] = bytes(end - begin)
    return hidden
