"""The server's OpenAPI document, made from the model's columns."""

from typing import Any

from nbcli.columns.schema import Column
from nbcli.serving.reloading import Version
from nbcli.support import limits
from nbcli.support.version import __version__

SHOWN_VALUES = 20

_TEXT, _NUMBER = {"type": "string"}, {"type": ["number", "null"]}
_ERRORS = {
    "401": "The token is absent or wrong.",
    "413": f"Over {limits.REQUEST_BYTES:,} bytes or {limits.REQUEST_ROWS:,} records.",
    "422": "The body is not JSON, or a record is bad. The error names its row and column.",
}


def document(version: Version, has_token: bool, shows_values: bool) -> dict[str, Any]:
    """Describe the server. The categories of training are examples only if `shows_values`."""
    record = {"$ref": "#/components/schemas/Record"}
    batch = {"type": "array", "items": record, "maxItems": limits.REQUEST_ROWS}
    rows = {"type": "array", "items": {"$ref": "#/components/schemas/Prediction"}}
    reasons = {"type": "integer", "minimum": 0, "maximum": limits.REASONS}
    responses = {code: _json(text, _object(error=_TEXT)) for code, text in _ERRORS.items()}
    predict = {
        "operationId": "predict",
        "summary": "Predict one record, or a list of them.",
        "parameters": [{"name": "reasons", "in": "query", "schema": reasons}],
        "requestBody": _json("The records.", {"oneOf": [record, batch]}) | {"required": True},
        "responses": {"200": _json("The predictions.", _object(rows=rows, checksum=_TEXT))}
        | responses,
        "security": [{"token": []}] if has_token else [],
    }
    status = _object(status={"enum": ["ok", "stale"]}, checksum=_TEXT, model=_TEXT)
    status["properties"]["error"] = _TEXT
    health = {
        "operationId": "health",
        "summary": "Name the model in use. It is stale if its file was replaced by a bad one.",
        "responses": {"200": _json("The server is answering.", status)},
    }
    target = version.predictor.model.schema.target.name
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Predictions of {target}",
            "description": f"Served by nbcli {__version__}. The version is the model's checksum.",
            "version": version.checksum,
        },
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {
            "schemas": {"Record": _record(version, shows_values), "Prediction": _answer(version)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _record(version: Version, shows_values: bool) -> dict[str, Any]:
    schema = version.predictor.model.schema
    properties = {column.name: _cell(column, shows_values) for column in schema.features}
    kept = {name: {"description": "Copied into the answer."} for name in schema.carried}
    required = [column.name for column in schema.features if column.is_needed]
    return {"type": "object", "properties": kept | properties, "required": required}


def _cell(column: Column, shows_values: bool) -> dict[str, Any]:
    """Describe a feature. Any cell may be text as it is typed in a file, and null is missing."""
    kinds = ["number", "string"] if column.type in ("number", "count") else ["string", "number"]
    cell: dict[str, Any] = {"type": [*kinds, "null"], "description": f"A {column.type}."}
    if column.type == "category":
        cell["type"].insert(2, "boolean")
        cell["examples"] = list(column.values[:SHOWN_VALUES]) if shows_values else []
    return cell


def _answer(version: Version) -> dict[str, Any]:
    policy = version.predictor.layout.policy
    answer = _object(
        row={"type": "integer"},
        prediction={"type": "string", "enum": list(policy.decisions)},
        posterior={"type": "object", "properties": dict.fromkeys(policy.classes, _NUMBER)},
    )
    answer["properties"]["kept"] = {"type": "object", "additionalProperties": _TEXT}
    if policy.losses is not None:
        answer["properties"]["risk"] = {"type": "object", "additionalProperties": _NUMBER}
    if version.predictor.layout.scale is not None:
        answer["properties"]["score"] = {"type": ["integer", "null"]}
    if len(policy.decisions) > len(policy.classes):
        answer["properties"]["likeliest"] = {"type": "string", "enum": list(policy.classes)}
    reasons = {r"^reason_\d+$": {"type": ["string", "null"]}, r"^reason_\d+_weight$": _NUMBER}
    return answer | {"patternProperties": reasons}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
