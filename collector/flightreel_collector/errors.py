"""What services raise. The API shows each as a problem document, the dashboard as a page."""


class Problem(Exception):
    """Its text is a sentence for the user that names the cause."""

    status = 400


class Unauthenticated(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class Damaged(Problem):
    """What was stored can no longer be read."""

    status = 410


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class Throttled(Problem):
    status = 429


class Unavailable(Problem):
    """The same request may succeed later."""

    status = 503
