"""Carries a recorded result over to a run whose generated ids are not the recorded ones."""

from flightreel.core.spanformat import Json
from flightreel.values.stable import UUID

_ID_KEYS = frozenset({"id", "tool_call_id", "tool_use_id", "call_id"})


def translate(output: Json, recorded_input: Json, current_input: Json) -> Json:
    """`output` with each id of the recorded input replaced by the one that is now in its place.

    Without this, a result that repeats or removes a message would add it again, or miss it.
    """
    renamed: dict[str, str] = {}
    _pair(recorded_input, current_input, renamed)
    return _rewrite(output, renamed) if renamed else output


def _pair(then: Json, now: Json, renamed: dict[str, str]) -> None:
    if isinstance(then, list) and isinstance(now, list):
        for old, new in zip(then, now, strict=False):
            _pair(old, new, renamed)
    elif isinstance(then, dict) and isinstance(now, dict):
        for key in then.keys() & now.keys():
            old, new = then[key], now[key]
            if key in _ID_KEYS and isinstance(old, str) and isinstance(new, str):
                if old and old != new:
                    renamed.setdefault(old, new)
            else:
                _pair(old, new, renamed)
    elif isinstance(then, str) and isinstance(now, str) and then != now:
        # Such as an idempotency key, which a reply repeats.
        renamed.update(zip(UUID.findall(then), UUID.findall(now), strict=False))


def _rewrite(json: Json, renamed: dict[str, str]) -> Json:
    if isinstance(json, str):
        return renamed.get(json) or UUID.sub(lambda found: renamed.get(found[0], found[0]), json)
    if isinstance(json, list):
        return [_rewrite(item, renamed) for item in json]
    if isinstance(json, dict):
        return {key: _rewrite(item, renamed) for key, item in json.items()}
    return json
