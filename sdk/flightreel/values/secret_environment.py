"""The secrets that the process's environment holds, whenever they are put there."""

import os
import re
from typing import Any

from flightreel.values.secret_memory import can_be_known
from flightreel.values.secret_names import Secrecy, looks_generated, looks_like_credential, secrecy
from flightreel.values.secret_shapes import URL_PASSWORD

_KEY = re.compile(r"(?<!PUBLIC)(?<!PUBLISHABLE)(?<!GPG)(?<!CACHE)_(?:KEY|SALT|PEPPER|PAT)$")
_ORDINARY = re.compile(r"[A-Za-z_. -]+|[\d.]+|(?:~|\.{0,2})/[\w./-]+\.\w+|/(?:[a-z_.-]+/)+\w+|\w+://.*")


class Environment:
    def __init__(self) -> None:
        self.secrets: set[str] = set()
        """Those of a variable that has since been changed or removed stay."""
        self._seen: Any = None

    def has_new_secrets(self) -> bool:
        """Cheap enough for every step: the undecoded variables are compared in one call."""
        raw: Any = getattr(os.environ, "_data", os.environ)
        if raw == self._seen:
            return False
        earlier, self._seen, known = self._seen or {}, raw.copy(), len(self.secrets)
        for name, value in self._seen.items() - earlier.items():
            self.secrets.update(
                filter(can_be_known, _secrets_in(os.fsdecode(name), os.fsdecode(value).strip()))
            )
        return len(self.secrets) > known


def _secrets_in(name: str, value: str) -> list[str]:
    level = secrecy(name, ())
    if (level or _KEY.search(name)) and len(value) >= 16 and looks_generated(value):
        return [value, *(value.split(",") if name.endswith("S") else ())]
    if level is Secrecy.CERTAIN or (level is Secrecy.LIKELY and looks_like_credential(value)):
        candidates = [value]
    else:
        candidates = URL_PASSWORD.findall(value) if "@" in value else []
    return [each for each in candidates if len(each) >= 8 and not _is_ordinary(each)]


def _is_ordinary(value: str) -> bool:
    """Words, a number, a path or a link, which would be masked in every run that mentions them."""
    return bool(_ORDINARY.fullmatch(value)) and len(re.findall("[a-z][A-Z]", value)) < 3
