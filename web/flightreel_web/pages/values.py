"""Answers a value viewer's `source` URL. A page that shows values adds a route that calls this."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import Depends, Request, Response
from markupsafe import escape
from pydantic import Json as JsonText
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from flightreel.core.spanformat import Json
from flightreel_collector.errors import Invalid
from flightreel_web.links import local_path, url_for
from flightreel_web.rendering import respond
from flightreel_web.views import images, trees
from flightreel_web.views.previews import pretty

_POINTER: TypeAdapter[list[str | int]] = TypeAdapter(JsonText[list[str | int]])


class _Part:
    def __init__(
        self,
        request: Request,
        at: str = "[]",
        view: Literal["tree", "text", "prose", "json", "figure", "image"] = "tree",
        offset: NonNegativeInt = 0,
    ) -> None:
        try:
            self.at = _POINTER.validate_python(at)
        except ValidationError as error:
            raise Invalid("`at` must be a JSON list of keys and indexes.") from error
        self.view, self.offset = view, offset
        own = {
            name: text for name, text in request.query_params.items() if name not in ("at", "view", "offset")
        }
        self.source = url_for(request, local_path(request), **own)


Part = Annotated[_Part, Depends()]
"""Which part of a value is asked for, and in what form."""


def value_response(part: Part, whole: Json, follow: Callable[[str], str | None] | None = None) -> Response:
    value = trees.part_at(whole, part.at)
    match part.view:
        case "image":
            return respond(*images.decode(value))
        case "json":
            return respond(pretty(value), "text/plain")
        case "figure":
            image = escape(trees.part_url(part.source, part.at, view="image"))
            html = f'<img class="recorded-image" src="{image}" alt="Recorded image">'
        case "text":
            html = trees.whole_text(str(value))
        case "prose":
            html = trees.marked(str(value))
        case "tree":
            html = trees.tree(value, part.source, follow=follow, at=part.at, offset=min(part.offset, 2**31))
    return respond(html, "text/html")
