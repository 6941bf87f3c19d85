"""What every SQL driver's guard does with a statement."""

from collections.abc import Awaitable, Callable
from typing import Any

from flightreel import calls
from flightreel.calls import names
from flightreel.debugging.state import this_process
from flightreel.integrations.effects.effect import Answered, Effect, passes_as_read
from flightreel.integrations.effects.statements import Access, classify, selecting

Execute = Callable[[str, Any], Any]
"""Runs a statement with its parameters."""
Select = Callable[[str], Any]
"""Runs a query without parameters, in place of a statement that was answered."""

_SHOWN = 200


def run(sql: str, parameters: Any, execute: Execute, select: Select | None) -> Any:
    """Without `select`, the statement can only be run as it is, or rejected."""
    effect = _effect(sql, parameters, fixed=select is None)
    if effect is None:
        return execute(sql, parameters)
    result = effect if isinstance(effect, Answered) else calls.run(effect, _with_request(execute))
    return select(selecting(result.value)) if select and isinstance(result, Answered) else result


async def arun(
    sql: str, parameters: Any, execute: Callable[[str, Any], Awaitable[Any]], select: Select | None
) -> Any:
    effect = _effect(sql, parameters, fixed=select is None)
    if effect is None:
        return await execute(sql, parameters)
    result = effect if isinstance(effect, Answered) else await calls.arun(effect, _with_request(execute))
    return await select(selecting(result.value)) if select and isinstance(result, Answered) else result


def _with_request(execute: Execute) -> Callable[[Any], Any]:
    return lambda request: execute(request["statement"], request["parameters"])


def _effect(sql: str, parameters: Any, *, fixed: bool) -> Effect | Answered | None:
    access, verb = classify(sql)
    if access is Access.NONE:
        return None
    request = {"statement": sql, "parameters": parameters}
    effect = Effect(f"sql {verb}", request, also=["sql"], read_only=access is Access.READ, fixed=fixed)
    if passes_as_read(effect, " ".join(sql.split())[:_SHOWN]):
        return None
    allowed = this_process.replay.request.allow if this_process.replay else this_process.standby or ()
    if access is Access.PREPARE and not fixed and not names.naming(effect, allowed):
        # Applications do this at every start. Where the recorded run worked, it changes nothing.
        return Answered(None)
    return effect
