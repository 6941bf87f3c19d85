"""An application's own ids for its runs."""

import hashlib
import re

MOST = 16
"""For one run."""
LONGEST = 256

_UUID = re.compile(r"[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)


def key_of(external_id: str) -> str:
    """The 32 hex digits by which an id is looked up. A key, a UUID and a run's own id are their own keys."""
    text = external_id.strip()
    if _UUID.fullmatch(text):
        return text.replace("-", "").lower()
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
