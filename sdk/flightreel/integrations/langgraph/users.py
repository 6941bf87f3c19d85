"""The signed-in user that LangGraph's server puts in a run's config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

KEY = "langgraph_auth_user"

_SERVER = ("langgraph_api.", "langgraph_sdk.")
_ALWAYS = ("identity", "display_name", "is_authenticated", "permissions")


@dataclass(eq=False)
class User(Mapping[str, Any]):
    """Stands for the server's own classes, which a runner does not load. Like them, it reads both ways."""

    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("fields", ()):
            raise AttributeError(f"The user has no {name!r}.")
        value = self.fields[name]
        return User(value) if type(value) is dict else value

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)


def recordable(user: Any) -> Any:
    if not type(user).__module__.startswith(_SERVER):
        return user
    fields = {name: getattr(user, name) for name in _ALWAYS if hasattr(user, name)}
    return User(fields | (user.dict() if hasattr(user, "dict") else {}))
