"""The server's log: one line for each event, on standard error. Modules log with the standard library."""

import logging
import sys
import traceback
from collections.abc import Iterator

import structlog
from structlog.typing import EventDict, Processor

from flightreel_collector.settings import Settings

OUR_LOGGERS = ("flightreel", "flightreel_collector", "flightreel_web")


def configure(settings: Settings) -> None:
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]

    def describe(_logger: object, _method: str, event: EventDict) -> EventDict:
        event["pid"] = event["_record"].process
        if (raised := event.pop("exc_info", None)) and raised[1]:
            full = level == logging.DEBUG
            lines = traceback.format_exception(raised[1]) if full else _without_messages(raised[1])
            event["exception"] = "".join(lines).rstrip()
        return event

    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    render: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                describe,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                render,
            ]
        )
    )
    # Below a warning, libraries log URLs and SQL.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for name in OUR_LOGGERS:
        logging.getLogger(name).setLevel(level)


def _without_messages(error: BaseException) -> Iterator[str]:
    """Where it was raised, and its type. An exception's message may quote a recording."""
    waiting, seen = [error], {id(error)}
    for each in waiting:
        yield "Traceback (most recent call last):\n" if each is error else "Caused by:\n"
        yield from traceback.format_tb(each.__traceback__)
        yield f"{type(each).__qualname__}\n"
        grouped = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for cause in (*grouped, each.__cause__ or each.__context__):
            if cause is not None and id(cause) not in seen:
                seen.add(id(cause))
                waiting.append(cause)
