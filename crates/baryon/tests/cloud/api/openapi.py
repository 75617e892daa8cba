"""Validates an OpenAPI document, and the exchanges in the same file against it."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate


def close(node):
    """Makes an attribute that the document does not name an error. Clients are promised less."""
    if isinstance(node, dict) and node.get("type") == "object" and "properties" in node:
        node["additionalProperties"] = False
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        close(child)


def misfits(value, part):
    if "content" not in part:
        return [] if value is None else ["the document knows of no body here"]
    schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    errors = (cause for error in validator.iter_errors(value) for cause in error.context or [error])
    return [f"{error.json_path}: {error.message:.200}" for error in errors]


def problems(exchange):
    operation = document["paths"][exchange["route"]][exchange["method"].lower()]
    responses, status = operation["responses"], exchange["status"]
    if status >= 400:
        return misfits(exchange["answer"], document["components"]["responses"]["error"])
    if "default" in responses:
        return []
    if str(status) not in responses:
        return [f"the document knows of no status {status}"]
    sent = misfits(exchange["sent"], operation.get("requestBody", {}))
    return sent + misfits(exchange["answer"], responses[str(status)])


given = json.loads(Path(sys.argv[1]).read_text())
document = given["document"]
validate(document)
close(document)
found = {f"{it['method']} {it['route']}: {problem}" for it in given["exchanges"] for problem in problems(it)}
sys.exit("\n".join(sorted(found)) or None)
