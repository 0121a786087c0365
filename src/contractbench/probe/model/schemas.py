"""Making up the plainest value that fits a JSON Schema, for the arguments that probe has no use for."""

from typing import Any

from contractbench.contracts.response import Json

WORDS = "ContractBench probe"
_DEEPEST = 6


def properties(schema: Json, root: Json | None = None) -> dict[str, Json]:
    return {name: _resolved(each, root or schema) for name, each in (schema.get("properties") or {}).items()}


def types(schema: Json) -> list[str]:
    """The JSON types that it allows. Empty if it doesn't say."""
    own = schema.get("type") or []
    return [*([own] if isinstance(own, str) else own), *(t for each in _choices(schema) for t in types(each))]


def example(schema: Json, root: Json | None = None, depth: int = 0) -> Any:
    root = root or schema
    if (default := schema.get("default", schema.get("const"))) is not None:
        return default
    if "null" in types(schema) or depth > _DEEPEST:
        return None
    if schema.get("enum"):
        return schema["enum"][0]
    if choices := _choices(schema):
        return example(_resolved(choices[0], root), root, depth + 1)
    match types(schema) or ["object" if "properties" in schema else "string"]:
        case ["object", *_]:
            fields, required = properties(schema, root), schema.get("required") or []
            return {name: example(fields.get(name, {}), root, depth + 1) for name in required}
        case ["integer" | "number", *_]:
            return schema.get("minimum", 1)
        case ["boolean", *_]:
            return False
        case ["array", *_]:
            return []
    return WORDS


def _choices(schema: Json) -> list[Json]:
    return [each for each in schema.get("anyOf") or schema.get("oneOf") or [] if isinstance(each, dict)]


def _resolved(schema: Any, root: Json) -> Json:
    if not isinstance(schema, dict):
        return {}
    definitions = root.get("$defs") or root.get("definitions") or {}
    target: Json = definitions.get(schema.get("$ref", "").rpartition("/")[2], {})
    return target | schema
