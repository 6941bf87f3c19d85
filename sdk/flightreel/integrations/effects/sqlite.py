"""sqlite3. Its classes cannot be patched, so `connect` hands out subclasses."""

import functools
import sqlite3
from typing import Any

from flightreel.integrations.effects import sql
from flightreel.integrations.effects.effect import guarding
from flightreel.integrations.hooks import Hook

_FACTORY_POSITION = 5


class _GuardedCursor(sqlite3.Cursor):
    def execute(self, statement: str, parameters: Any = (), /) -> Any:
        if not guarding():
            return super().execute(statement, parameters)
        return sql.run(statement, parameters, super().execute, super().execute)

    def executemany(self, statement: str, parameters: Any, /) -> Any:
        if not guarding():
            return super().executemany(statement, parameters)
        return sql.run(statement, list(parameters), super().executemany, super().execute)

    def executescript(self, script: str, /) -> Any:
        run = super().executescript
        return sql.run(script, None, lambda text, _: run(text), run) if guarding() else run(script)


class _GuardedConnection(sqlite3.Connection):
    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return super().cursor(_mixed(_GuardedCursor, factory))

    def execute(self, *args: Any) -> Any:
        return self.cursor().execute(*args)

    def executemany(self, *args: Any) -> Any:
        return self.cursor().executemany(*args)

    def executescript(self, *args: Any) -> Any:
        return self.cursor().executescript(*args)


@functools.cache
def _mixed(guard: type, chosen: Any) -> Any:
    """The application's own class stays outermost, so that its overrides still run."""
    if not isinstance(chosen, type) or issubclass(chosen, guard):
        return chosen
    return guard if issubclass(guard, chosen) else type(chosen.__name__, (chosen, guard), {})


def _connect(connect: Any, /, *args: Any, **kwargs: Any) -> Any:
    database = str(args[0] if args else kwargs.get("database"))
    if database == "" or ":memory:" in database or "mode=memory" in database:
        return connect(*args, **kwargs)  # nothing outside this process can change
    if len(args) > _FACTORY_POSITION:
        factory = _mixed(_GuardedConnection, args[_FACTORY_POSITION])
        args = (*args[:_FACTORY_POSITION], factory, *args[_FACTORY_POSITION + 1 :])
    else:
        kwargs = {**kwargs, "factory": _mixed(_GuardedConnection, kwargs.get("factory", sqlite3.Connection))}
    return connect(*args, **kwargs)


HOOKS = [Hook(module, "connect", _connect) for module in (sqlite3, sqlite3.dbapi2)]
