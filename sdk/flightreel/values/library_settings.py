"""What the project chose for a LangChain tool, retriever, model or chain, such as a retriever's `k`.

Their other fields are clients, counters and data, which differ between processes.
"""

import functools
from typing import Any

_OF_A_MODEL = frozenset({"model", "model_name", "model_id", "temperature", "top_p", "max_tokens"})


def settings_of(value: object) -> list[tuple[str, Any]]:
    bases = _langchain_bases(type(value))  # type: ignore[arg-type]
    if "RunnableSerializable" not in bases:
        return []
    chosen = object.__getattribute__(value, "__pydantic_fields_set__")
    if "BaseLanguageModel" in bases:
        chosen = chosen & _OF_A_MODEL
    fields = object.__getattribute__(value, "__dict__")
    return [(name, fields.get(name)) for name in sorted(chosen) if _is_setting(fields.get(name))]


def _is_setting(value: object) -> bool:
    if type(value) is dict:
        return len(value) < 50 and all(map(_is_setting, value.values()))
    if type(value) is list:
        return bool(value) and all(map(_is_runnable, value))
    return type(value) in (str, int, float, bool) or _is_runnable(value)


def _is_runnable(value: object) -> bool:
    return "Runnable" in _langchain_bases(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _langchain_bases(cls: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in cls.__mro__ if base.__module__.startswith("langchain_core."))
