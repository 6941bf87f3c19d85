"""Conversations, and one conversation's turns."""

from fastapi import APIRouter, Request, Response

from flightreel_collector.api import CollectorDep, Cursor
from flightreel_collector.api.guard import Viewer
from flightreel_collector.insights import threads
from flightreel_web.rendering import is_fragment, render

router = APIRouter()
TURNS_PER_PAGE = 25


@router.get("/threads")
def threads_page(
    request: Request, collector: CollectorDep, who: Viewer, q: str = "", cursor: Cursor = None
) -> Response:
    page = threads.list_threads(collector, q, cursor=cursor)
    template = "threads/results.html" if is_fragment(request) else "threads/page.html"
    return render(request, who, template, page=page, q=q, cursor=cursor)


@router.get("/thread")
def thread_page(
    request: Request, collector: CollectorDep, who: Viewer, id: str, cursor: Cursor = None
) -> Response:
    thread = threads.get_thread(collector, id, TURNS_PER_PAGE, cursor)
    template = "threads/turns.html" if is_fragment(request) else "threads/thread.html"
    return render(request, who, template, thread=thread, cursor=cursor)
