"""The hooks on a cursor and on a connection, which are the same for every DB-API driver."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import nullcontext
from functools import partial
from typing import Any

from flightreel import fence
from flightreel.integrations.data.sql import execution, links, live, results, server, transactions
from flightreel.integrations.data.sql.call import Statement
from flightreel.integrations.data.sql.driver import Driver, Steps, own_work, sending
from flightreel.integrations.data.sql.results import Followed, Served, by_cursor
from flightreel.integrations.hooks import Hook

Wrapper = Callable[..., Any]

_QUERY_NAMES = ("query", "sql")
_PARAMETER_NAMES = ("params", "params_seq", "vars", "vars_list", "args", "parameters")


def hooks(driver: Driver, cursor: type, names: str) -> Iterator[Hook]:
    """On the methods of `cursor` that are named, separated by spaces."""
    for name in names.split():
        yield Hook(cursor, name, wrapper(driver, name))


def wrapper(driver: Driver, name: str) -> Wrapper:
    if name.startswith("execute"):
        return _executing(driver, many=name == "executemany")
    if name in ("scroll", "close"):
        return partial(_scroll if name == "scroll" else _close, driver)
    return _fetching(driver, name)


def _executing(driver: Driver, *, many: bool) -> Wrapper:
    def execute(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if sending.get() is cursor:
            return method(cursor, *args, **kwargs)
        if id(cursor) in by_cursor:
            results.detach(id(cursor))
        if not execution.is_watching():
            query = args[0] if args else ""
            if not server.may_matter(query if type(query) is str else driver.opening(query)) or sending.get():
                return method(cursor, *args, **kwargs)
        statement = _statement(driver, method, cursor, args, kwargs, many)
        return driver.drive(execution.execute(statement)) if statement else method(cursor, *args, **kwargs)

    return execute


def _statement(
    driver: Driver, method: Any, cursor: Any, args: tuple[Any, ...], kwargs: dict[str, Any], many: bool
) -> Statement | None:
    """None for what the driver will turn down, or keep within the process."""
    options, given = dict(kwargs), list(args)
    for at, spellings in enumerate((_QUERY_NAMES, _PARAMETER_NAMES)):
        if options and len(given) == at:
            given += [options.pop(name) for name in spellings if name in options]
    if not 0 < len(given) <= 2 or (connection := driver.connection(cursor)) is None:
        return None
    query, parameters = given[0], given[1] if len(given) > 1 else None
    try:
        sql = query if type(query) is str else driver.text(cursor, query)
    except Exception:
        return None
    if many and not isinstance(parameters, Sized):
        if not isinstance(parameters, Iterable):
            return None
        parameters = iter(parameters)

    def execute(cursor: Any, text: str, parameters: Any) -> Any:
        rest = [parameters] if len(given) > 1 or parameters is not None else []
        return method(cursor, query if text is sql else text, *rest, **options)

    statement = Statement(driver, connection, cursor, sql, parameters, execute, many)
    statement.detail = driver.inputs(statement)
    return statement


def _fetching(driver: Driver, name: str) -> Wrapper:
    single = name not in ("fetchmany", "fetchall")
    stop = {"__next__": StopIteration, "__anext__": StopAsyncIteration}.get(name)

    def fetch(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = by_cursor.get(id(cursor))
        if result is None or sending.get() is cursor or (type(result) is Followed and result.busy):
            return method(cursor, *args, **kwargs)
        wanted = 1 if single else None
        if name == "fetchmany":
            wanted = next(iter((*args, *kwargs.values())), None) or getattr(cursor, "arraysize", 1)
            wanted = None if wanted < 0 else wanted
        found = driver.drive(rows(cursor, wanted, partial(method, cursor, *args, **kwargs)))
        return shaped_later(found) if driver.is_async else shaped(found)

    def rows(cursor: Any, wanted: int | None, read: Callable[[], Any]) -> Steps[Any]:
        result = by_cursor.get(id(cursor))
        if (
            isinstance(result, Served)
            and result.rest
            and result.lacks(wanted)
            and "fetch_error" not in result.exit
        ):
            yield from result.rest(cursor, result.position)
            result = by_cursor.get(id(cursor))
        if isinstance(result, Served):
            driver.check_rows(cursor, result)
            make = driver.row_maker(cursor, result) or tuple
            found = list(map(make, result.take(wanted)))
            return found if single else driver.batch(cursor, found, name)
        if result is None:
            return (yield from _listed(read, stop)) if single else (yield read())
        result.busy = True
        try:
            plain = partial(driver.fetch, cursor, read)
            with fence.passing() if links.by_connection else nullcontext():
                found = (yield from _listed(plain, stop)) if single else (yield plain())
        except Exception as error:
            result.error = error
            results.detach(id(cursor))
            raise
        finally:
            result.busy = False
        result.take(cursor, found, exhausted=wanted is None or len(found) < wanted)
        if not result.is_open:
            results.detach(id(cursor))
        maker = driver.row_maker(cursor, None)
        return list(map(maker, found)) if maker else found

    def shaped(found: Any) -> Any:
        if single and not found and stop:
            raise stop
        return (found[0] if found else None) if single else found

    async def shaped_later(found: Any) -> Any:
        return shaped(await found)

    return fetch


def _listed(read: Callable[[], Any], stop: type[Exception] | None) -> Steps[list[Any]]:
    try:
        row = yield read()
    except (StopIteration, StopAsyncIteration):
        return []
    return [] if row is None and not stop else [row]


def _scroll(driver: Driver, method: Any, cursor: Any, /, value: int, mode: str = "relative") -> Any:
    def served(result: Served) -> Steps[None]:
        position = value + (result.position if mode == "relative" else 0)
        if result.rest and result.lacks(position - result.position):
            yield from result.rest(cursor, 0)
            yield cursor.scroll(position, "absolute")
        elif 0 <= position < len(result.rows) + ("unread" in result.exit):
            result.position = position
        else:
            raise IndexError("position out of bound")

    result = by_cursor.get(id(cursor))
    if isinstance(result, Served):
        return driver.drive(served(result))
    lose(cursor, "The cursor was scrolled, so its rows are not recorded.")
    return method(cursor, value, mode)


def lose(cursor: Any, why: str) -> None:
    """The application reads the result in a way that cannot be followed."""
    if isinstance(result := by_cursor.get(id(cursor)), Followed):
        result.rows.missing = why
        results.detach(id(cursor))


def _close(driver: Driver, method: Any, cursor: Any, /) -> Any:
    results.detach(id(cursor))
    with fence.passing() if links.by_connection else nullcontext():
        return method(cursor)


def committing(driver: Driver) -> Wrapper:
    def commit(method: Any, connection: Any, /) -> Any:
        if not execution.is_watching():
            return method(connection)
        return driver.drive(transactions.commit(driver, connection, partial(method, connection)))

    return commit


def rolling_back(driver: Driver) -> Wrapper:
    def rollback(method: Any, connection: Any, /) -> Any:
        if not execution.is_watching():
            return method(connection)
        return driver.drive(transactions.rollback(connection, partial(method, connection)))

    return rollback


def deferring(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a method that sets a connection up, and can wait until there is one."""
    if (link := links.waiting(connection)) is None:
        return method(connection, *args, **kwargs)
    link.defer((method, repr(args), repr(kwargs)), lambda connection: method(connection, *args, **kwargs))
    return None


def admitting(driver: Driver, describe: Callable[..., tuple[Any, str]]) -> Wrapper:
    """For a method that is not recorded. `describe` takes its arguments, and gives a connection and SQL."""

    def steps(method: Any, *args: Any, **kwargs: Any) -> Steps[Any]:
        connection, sql = describe(*args, **kwargs)
        if connection is None:
            return (yield method(*args, **kwargs))
        yield from live.admit(driver, connection, sql)
        with own_work():
            return (yield method(*args, **kwargs))

    def admit(method: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (
            driver.drive(steps(method, *args, **kwargs)) if live.is_replaying() else method(*args, **kwargs)
        )

    return admit


def two_phase_hooks(driver: Driver, connection: type) -> Iterator[Hook]:
    """With an id, a commit or a rollback ends a transaction that anyone may have prepared."""

    def ending(verb: str, own: Any, xid: Any = None) -> tuple[Any, str]:
        return None if xid is None else own, f"{verb} PREPARED '{xid}'"

    yield Hook(connection, "tpc_begin", admitting(driver, lambda own, *_, **__: (own, "PREPARE TRANSACTION")))
    for verb in ("COMMIT", "ROLLBACK"):
        yield Hook(connection, f"tpc_{verb.lower()}", admitting(driver, partial(ending, verb)))


def mixed(ours: type, chosen: Any) -> Any:
    """The application's own class stays outermost, so that its overrides still run."""
    if not isinstance(chosen, type) or ours in chosen.__mro__:
        return chosen
    if chosen in ours.__mro__:
        return ours
    if "_flightreel_mixed" not in vars(chosen):
        names = {"__module__": chosen.__module__, "__qualname__": chosen.__qualname__}
        chosen._flightreel_mixed = type(chosen)(chosen.__name__, (chosen, ours), names)  # type: ignore[attr-defined]
    return chosen._flightreel_mixed  # type: ignore[attr-defined]


def served_attribute(base: type, name: str, convert: Callable[[Any], Any] = lambda value: value) -> property:
    """For a cursor whose own attribute cannot be set."""
    own = getattr(base, name).__get__

    def read(cursor: Any) -> Any:
        result = by_cursor.get(id(cursor))
        if type(result) is not Served:
            return own(cursor)
        return result.position if name == "rownumber" else convert(result.facts.get(name))

    return property(read)
