"""The OpenAPI description of the routes."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from .monitoring import Health, LiveStatus
from .operations import OPERATIONS
from .schemas import as_json
from .workers import Refusal

_REFUSALS = {
    400: "The library refused it",
    401: "The token is missing or wrong",
    403: "It came from another host's web page, or the token can change nothing",
    413: "The request or its answer is past a limit",
    422: "The body does not fit the route",
    500: "crewlog has a fault",
    503: "Try again",
}


@cache
def description() -> dict[str, Any]:
    kinds: dict[object, Any] = {kind: as_json(kind) for kind in (Refusal, Health, LiveStatus)}
    for name, operation in OPERATIONS.items():
        kinds |= {(name, "request"): operation.request, name: as_json(operation.result)}
    schemas, definitions = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(kind)) for key, kind in kinds.items()],
        ref_template="#/components/schemas/{model}",
    )

    def content(key: object, about: str) -> dict[str, Any]:
        schema = schemas[key, "validation"]
        return {"description": about, "content": {"application/json": {"schema": schema}}}

    def text(media_type: str, about: str) -> dict[str, Any]:
        return {"description": about, "content": {media_type: {"schema": {"type": "string"}}}}

    def route(name: str, answer: dict[str, Any], **more: Any) -> dict[str, Any]:
        refusals = {str(status): content(Refusal, about) for status, about in _REFUSALS.items()}
        return {"operationId": name, "responses": {"200": answer, **refusals}, **more}

    paths = {
        f"/{name}": {
            "post": route(
                name,
                content(name, "The method's result"),
                description=operation.description,
                requestBody={**content((name, "request"), "Its arguments"), "required": True},
            )
        }
        for name, operation in OPERATIONS.items()
    }
    health = {"200": content(Health, "All is well"), "503": content(Health, "It is degraded")}
    period = [{"name": n, "in": "query", "schema": {"type": "string"}} for n in ("since", "until")]
    report = {"200": text("text/html", "The report"), "default": text("text/html", "Why not")}
    paths |= {
        "/": {"get": {"operationId": "report", "parameters": period, "responses": report}},
        "/health": {"get": {"operationId": "health", "security": [], "responses": health}},
        "/status": {"get": route("status", content(LiveStatus, "What the live report polls"))},
        "/metrics": {"get": route("metrics", text("text/plain", "For Prometheus"))},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "crewlog", "version": version("crewlog")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
