"""A MongoDB transaction in a replay, of which the server must get all writes or none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flightreel import calls
from flightreel.core.errors import Refused
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import StoreCall, drive, make
from flightreel.integrations.data.stores.methods import is_wanted

_TRANSACTION = "_flightreel_transaction"


@dataclass
class Transaction:
    owed: list[Callable[[], Steps[Any]]] = field(default_factory=list)
    """Writes that were served. They are sent as soon as another one is live."""
    has_written: bool = False
    withheld: bool = False
    """A person answered or rejected a write, so that one is never sent."""

    @classmethod
    def of(cls, session: Any) -> Transaction | None:
        if not (this_process.replay and session is not None and session.in_transaction):
            return None
        return vars(session).setdefault(_TRANSACTION, cls())  # type: ignore[no-any-return]

    def catch_up(self) -> Steps[None]:
        self.has_written = True
        while self.owed:
            yield from self.owed.pop(0)()


class CommitCall(StoreCall):
    def __init__(self, commit: Any, session: Any) -> None:
        super().__init__("mongo commit", {}, system="mongodb", read_only=False)
        self._commit, self._session = commit, session
        self.transaction = Transaction.of(session) or Transaction()

    def is_invalid(self) -> bool:
        """It runs unasked: each of its writes has been through the rules."""
        return True

    def can_serve(self, output: Json) -> bool:
        return not self.transaction.has_written

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        if self.transaction.has_written:
            yield from self.transaction.catch_up()
        return (yield self._commit(self._session))


def starting(start: Any, session: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not session.in_transaction:
        vars(session).pop(_TRANSACTION, None)
    return start(session, *args, **kwargs)


def committing(is_async: bool, commit: Any, session: Any) -> Any:
    call = calls.describe(CommitCall, commit, session) if is_wanted() else None
    return drive(_committed(call, commit, session, is_async), is_async) if call else commit(session)


def _committed(call: CommitCall, commit: Any, session: Any, is_async: bool) -> Steps[None]:
    if this_process.replay and call.transaction.has_written and call.transaction.withheld:
        yield session.abort_transaction()
        why = "One write of a MongoDB transaction ran and another did not, so it was rolled back."
        this_process.replay.stop(Refused(f"{why} Run all of its writes, or none."))
    try:
        yield make(call, is_async)
    finally:
        if not call.ran and not call.transaction.has_written:
            with calls.unrecorded():
                yield commit(session)  # of nothing, to bring the session to its next state
