"""A tool's JSON Schemas, changed so that a client which checks them accepts a handle in place of a value.

The server still checks the value itself. What is taken out goes into the description, for the model to read.
"""

from typing import Any

from contractbench.diagnosis.foreign.opaque import find_opaque
from contractbench.guard.handles import DIGITS
from contractbench.serve.guarding.exact_json import dumps

_SHORTEST_HANDLE, _SHORTEST_HIDDEN = 22, 32
_ON_STRINGS = ("pattern", "minLength", "maxLength", "format", "contentEncoding", "contentMediaType")
_NEVER_HIDDEN = (
    *("date", "time", "date-time", "duration", "ipv4", "ipv6", "password"),
    *("int32", "int64", "uint32", "uint64", "float", "double"),
)
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_INNER = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "then", "else"),
)
_HANDLE = f"guard_.*[0-9]{{{DIGITS}}}"
_CLOSING = frozenset({"additionalProperties", "unevaluatedProperties"})
_DECIDING = {"not": ["not"], "if": ["if", "then", "else"], "contains": ["maxContains"]}


def admitting_handles(schema: Any) -> Any:
    """A schema that accepts all that `schema` does, and the same with handles in its strings."""
    changed = _Loosening(references_changed=False).of(schema) != schema
    return _Loosening(references_changed=True).of(schema) if changed else schema


class _Loosening:
    def __init__(self, *, references_changed: bool) -> None:
        self._references_changed = references_changed

    def of(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self.of(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        loose = {word: self._inner(word, value) for word, value in schema.items()}
        # A looser schema makes these stricter, or sends a value down another branch.
        if self._changes(schema.get("oneOf")):
            either = {"anyOf": loose.pop("oneOf")}
            loose |= {"allOf": [*loose.get("allOf", []), either]} if "anyOf" in loose else either
        for deciding, words in _DECIDING.items():
            if self._changes(schema.get(deciding)):
                loose = {word: value for word, value in loose.items() if word not in words}
        # A value may be a key, and its handle would then count as an additional property.
        if isinstance(patterns := loose.get("patternProperties"), dict) and not _CLOSING.isdisjoint(loose):
            loose["patternProperties"] = patterns | {_HANDLE: {}}
        if rules := [f"{word} {dumps(loose.pop(word))}" for word in list(loose) if self._bars(word, schema)]:
            loose["description"] = f"{schema.get('description', '')} (Value: {', '.join(rules)}.)".strip()
        return loose

    def _inner(self, word: str, value: Any) -> Any:
        if word in _BY_NAME and isinstance(value, dict):
            return {name: self.of(each) for name, each in value.items()}
        return self.of(value) if word in _INNER else value

    def _changes(self, schema: Any) -> bool:
        return self.of(schema) != schema or (self._references_changed and '"$ref":' in dumps(schema))

    def _bars(self, word: str, schema: dict[str, Any]) -> bool:
        if word in ("enum", "const"):
            return any(len(found.value) >= _SHORTEST_HIDDEN for found in find_opaque(dumps(schema[word])))
        if word == "minLength" and isinstance(schema[word], int) and schema[word] <= _SHORTEST_HANDLE:
            return False
        may_be_text = "string" in str(schema.get("type", "string"))
        return word in _ON_STRINGS and may_be_text and schema.get("format") not in _NEVER_HIDDEN
