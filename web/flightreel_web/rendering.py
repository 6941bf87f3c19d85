"""Turns a template into a response. Everything that the dashboard sends goes through here."""

from functools import cache
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from flightreel.values.diff import diff
from flightreel_collector.roles import Permission, Principal
from flightreel_web import links
from flightreel_web.navigation import counts_for
from flightreel_web.views import diffs, formats, images, outline, previews, trees

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; frame-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(
        formats.FILTERS, peek=previews.peek, pretty=previews.pretty, visible=previews.visible
    )
    environment.tests["picture"] = lambda text: images.media_type(text) is not None
    environment.globals.update(
        url=links.url,
        url_with=links.url_with,
        run_url=links.run_url,
        thread_url=links.thread_url,
        static=links.static,
        origin_of=outline.origin_of,
        tree=trees.tree,
        excerpt=trees.excerpt,
        prose=trees.prose,
        part_url=trees.part_url,
        diff_rows=diffs.diff_rows,
        changes_between=diff,
        MOST_CHANGES=diffs.MOST_CHANGES,
    )
    return environment


def is_fragment(request: Request) -> bool:
    """Whether htmx asks for a part of a page."""
    return "hx-request" in request.headers


def render(
    request: Request, who: Principal | None, template: str, /, *, status: int = 200, **context: Any
) -> Response:
    """Templates also get `request`, `who`, `fragment` and `may("develop")`."""
    with links.relative_to(request):
        html = (
            _environment()
            .get_template(template)
            .render(
                request=request,
                who=who,
                fragment=is_fragment(request),
                may=lambda permission: who is not None and who.may(Permission(permission)),
                counts=lambda: counts_for(request),
                **context,
            )
        )
    return respond(html, "text/html", status=status)


def respond(body: str | bytes, media_type: str, *, status: int = 200) -> Response:
    # Recorded text may hold lone surrogates, which have no UTF-8 form.
    content = body.encode(errors="backslashreplace") if isinstance(body, str) else body
    headers = SECURITY_HEADERS | {"Cache-Control": "no-store", "Flightreel-Page": "true"}
    return Response(content, status, headers, media_type)


def redirect(request: Request, path: str, /, **query: Any) -> Response:
    """Sends the browser to a page, whether a form or htmx asked."""
    location = links.url_for(request, path, **query)
    if is_fragment(request):
        return Response(status_code=204, headers={"HX-Redirect": location})
    return Response(status_code=303, headers={"Location": location})
