"""The OpenAPI document, under a rule like every other route."""

from typing import Any

from fastapi import APIRouter, Request

from flightreel_collector.api.guard import Viewer

router = APIRouter()


@router.get("/openapi.json", include_in_schema=False)
def openapi_document(request: Request, who: Viewer) -> dict[str, Any]:
    document: dict[str, Any] = request.app.openapi()
    schemes = {"key": {"type": "http", "scheme": "bearer"}}
    return document | {
        "servers": [{"url": request.scope.get("root_path") or "/"}],
        "components": document["components"] | {"securitySchemes": schemes},
        "security": [{"key": []}] if who.role else [{}, {"key": []}],
    }
