"""What the encoder needs to know while a step's payloads are written, which may be outside that step."""

from collections.abc import Iterable

from flightreel.recording import circumstances
from flightreel.values import masking, secret_memory
from flightreel.values.secret_memory import SecretMemory


class MaskingScope:
    """Until it is closed, what is masked is masked for this run."""

    __slots__ = ("_secrets", "_tokens", "_version", "earlier")

    def __init__(
        self, secrets: SecretMemory, place: tuple[circumstances.Circumstances, str], earlier: int
    ) -> None:
        masking.active.notice_environment()
        self.earlier = earlier
        """How many frames were waiting to be written when it opened."""
        self._secrets, self._version = secrets, secrets.version
        self._tokens = secret_memory.writing.set(secrets), circumstances.writing.set(place)

    def learned(self) -> bool:
        """Whether the run knows of more secrets than it did."""
        self._secrets.settle()
        return self._secrets.version != self._version

    def shows_secret(self, texts: Iterable[bytes]) -> bool:
        return any(self._secrets.occur_in(text.decode(errors="replace")) for text in texts)

    def close(self) -> None:
        circumstances.writing.reset(self._tokens[1])
        secret_memory.writing.reset(self._tokens[0])
