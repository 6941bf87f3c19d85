"""The ways in which a replay ends early."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightreel.core.spanformat import Status

if TYPE_CHECKING:
    from flightreel.schema.replays import EndStatus, PauseReason


class ReplayStopped(BaseException):
    """Unwinds the application. Not an Exception, so that `except Exception` cannot swallow it."""

    status = Status.CANCELLED
    """What the steps that it passes through read."""
    ending: EndStatus = "cancelled"
    """What the replay reads."""

    def __init__(self, cause: str = "", advice: str | None = None) -> None:
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.cause = cause
        self.advice = advice
        """What to pass on the command line to get past it."""


class Refused(ReplayStopped):
    """The replay cannot be faithful. The text names the cause."""

    ending = "refused"


class RefusedValue(Refused):
    """The request's input, its output or one of its stubs does not fit."""

    def __init__(self, what: str, error: Exception, stub: str | None = None) -> None:
        super().__init__(f"{what}. {error}")
        self.error, self.stub = error, stub


class LostValue(Refused):
    """The replay needs a value that the recording does not hold."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__(f"{what} {remedy}")
        self.what, self.remedy = what, remedy


class Unanswered(ReplayStopped):
    """Something waits for a person, and nobody can answer."""

    status = Status.PAUSED
    ending = "paused"

    def __init__(self, text: str, reason: PauseReason | None = None, advice: str | None = None) -> None:
        super().__init__(text, advice)
        self.reason = reason


class WorkBegins(Unanswered):
    """An application that was imported only for its graphs is about to use one."""


class HeldOutsideSteps(Unanswered):
    """A call was made where there is no step to wait in, as when the application is imported."""


class NotRecorded(ReplayStopped):
    """An offline replay made a call that its recording does not hold."""

    status = Status.FAILED
    ending = "failed"


class TargetDone(ReplayStopped):
    """The chosen step has ended, and the scope asks for nothing more."""

    status = Status.OK
    ending = "ok"


def stop_in(error: BaseException) -> ReplayStopped | None:
    """The stop that this error is, or that a task group has wrapped on its way out."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(stop_in, error.exceptions)), None)
    return error if isinstance(error, ReplayStopped) else None


class UserError(Exception):
    """The user can mend it. Its text is a sentence for them, and a command ends with it."""


class AppError(UserError):
    """APP cannot be loaded. The text is one sentence that says what to do."""
