"""Static files, served from memory under a version that changes with their content."""

import gzip
import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from flightreel_collector.api.guard import Anyone
from flightreel_collector.errors import NotFound

FOLDER = Path(__file__).parent / "static"
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter()


@cache
def _files() -> dict[str, bytes]:
    served = (path for path in sorted(FOLDER.rglob("*")) if path.suffix in MEDIA_TYPES)
    return {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in served}


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name])


@cache
def current_version() -> str:
    """Part of the path, not the query, so that a module's relative imports carry it too."""
    return hashlib.sha256(b"".join(_files().values())).hexdigest()[:10]


@router.get("/static/{version}/{name:path}")
async def static_file(request: Request, version: str, name: str, who: Anyone) -> Response:
    if name not in _files():
        raise NotFound("There is no such file.")
    headers = {
        "Cache-Control": "public, max-age=31536000, immutable"
        if version == current_version()
        else "no-cache",
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    body = _files()[name]
    if "gzip" in request.headers.get("accept-encoding", ""):
        body, headers["Content-Encoding"] = _compressed(name), "gzip"
    return Response(body, headers=headers, media_type=MEDIA_TYPES[Path(name).suffix])
