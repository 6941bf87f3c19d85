"""Reading the forms that carry edited values, and refusing them without losing what was typed."""

from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import ValidationError
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException

from flightreel_collector.errors import Conflict, Invalid, NotFound, TooLarge
from flightreel_collector.roles import Principal
from flightreel_web.rendering import is_fragment, render
from flightreel_web.views.problems import invalid_field

LONGEST_FIELD = 32 * 2**20
Values = ImmutableMultiDict[str, str]

REFUSALS = (Invalid, Conflict, NotFound, ValidationError)
"""What the person can put right in the form."""


async def _read(request: Request) -> Values:
    try:
        form = await request.form(max_files=0, max_part_size=LONGEST_FIELD)
    except HTTPException as error:
        raise TooLarge(f"The form is too large. {error.detail}") from None
    return Values([(name, str(text)) for name, text in form.multi_items()])


Fields = Annotated[Values, Depends(_read)]


def refused(request: Request, who: Principal, error: Exception) -> Response:
    """Fills the form's `.problem`, and leaves its fields as they are."""
    problem = invalid_field(error) if isinstance(error, ValidationError) else error
    if not is_fragment(request):
        raise problem
    return render(request, who, "replay/problem.html", problem=problem)


def given(fields: Values, *names: str) -> dict[str, str]:
    """Those of these fields that were filled in."""
    return {name: text for name in names if (text := fields.get(name, "").strip())}
