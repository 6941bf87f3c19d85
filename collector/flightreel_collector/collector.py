"""What every service is handed: the settings, the database and this process's caches."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from flightreel_collector.settings import Settings
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.notifier import Changes
from flightreel_collector.storage.schema import migrate

Shared = TypeVar("Shared")


class Collector:
    def __init__(self, settings: Settings) -> None:
        """Opens the database and brings its tables up to date, or raises a Problem that says why not."""
        self.settings = settings
        self.db = Database(settings.db)
        try:
            migrate(self.db)
        except BaseException:
            self.db.close()
            raise
        self.changes = Changes(self.db)
        self._shared: dict[Callable[[], Any], Any] = {}

    def shared(self, factory: Callable[[], Shared]) -> Shared:
        """The one instance of a cache that this collector keeps, made on first use."""
        if factory not in self._shared:
            self._shared.setdefault(factory, factory())
        return cast(Shared, self._shared[factory])

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> "Collector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
