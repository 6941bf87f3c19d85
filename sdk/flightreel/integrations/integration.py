"""What flightreel knows of one library."""

from typing import Literal, NamedTuple


class Integration(NamedTuple):
    """Code is named as `module:attribute`, so that nothing is imported before the library is."""

    name: str
    library: str
    """The module whose import installs the hooks."""
    hooks: str | None
    """A list of `Hook` and `Needs`, or a function that returns one."""
    versions: str = ""
    """The distribution and the releases that work, such as `redis>=5`. Empty for the standard library."""
    when: Literal["always", "replay"] = "always"
    guards_effects: bool = True
    """If its hooks cannot be installed, a replay is refused."""
    confirmed_by: str | None = None
    """A submodule that tells the library from an application's own module of the same name."""
    packages: tuple[str, ...] = ()
    """Of a framework: the packages, with `*` as in a file name, whose code is never the application's."""
    replayer: str | None = None
    """A module with `adapt()` and `graphs()`, if the library's graphs can be replayed."""
    graph_tools: str | None = None
    """Hooks that let the library's agents take what `as_tool` returns."""
    tool_target: str | None = None
    """A function from one of the library's graphs to the `Target` that `as_tool` runs, or else to None."""
    resumable_tools: str | None = None
    """A module with `run_resumably` and `arun_resumably`, if its graphs can pause inside a plain tool."""
    end_by_signal: str | None = None
    """A function that ends a step which the library's control flow passes through, and says so."""
