import pytest
from jsonschema import Draft202012Validator

from contractbench import Guard
from contractbench.serve.guarding.schemas import admitting_handles
from tests.support.export_server import TOKEN

LONG, SHORT = {"type": "string", "minLength": 64}, {"type": "string", "maxLength": 40}
RULES = [
    {"type": "string", "pattern": "^.{64}$"},
    {"type": ["string", "null"], "minLength": 64},
    {"enum": [TOKEN, "none"]},
    {"const": TOKEN},
    {"oneOf": [LONG, SHORT]},
    {"oneOf": [{"$ref": "#/$defs/long"}, {"$ref": "#/$defs/short"}], "anyOf": [{"type": "string"}]},
    {"not": SHORT},
    {"if": LONG, "else": False},
]


@pytest.mark.parametrize("rule", RULES, ids=range(len(RULES)))
def test_a_handle_is_valid_wherever_its_value_is(rule):
    # A field may have the name of a keyword.
    fields = {"pattern": {"type": "array", "items": rule}}
    schema = {"properties": fields, "required": ["pattern"], "$defs": {"long": LONG, "short": SHORT}}
    value = {"pattern": [TOKEN]}
    loose = Draft202012Validator(admitting_handles(schema))
    assert Draft202012Validator(schema).is_valid(value) and loose.is_valid(value)
    assert loose.is_valid(Guard().shield(value))
    assert not loose.is_valid({"pattern": TOKEN}) and not loose.is_valid({})


def test_a_handle_is_a_valid_key_where_its_value_is():
    schema = {"patternProperties": {"^.{64}$": {"type": "integer"}}, "additionalProperties": False}
    loose = Draft202012Validator(admitting_handles(schema))
    assert loose.is_valid({Guard().shield(TOKEN): 1}) and not loose.is_valid({"other": 1})


def test_rules_that_no_handle_meets_stay():
    fields = {
        "day": {"type": "string", "format": "date", "pattern": "^20"},
        "name": {"type": "string", "minLength": 1, "default": {"pattern": "x"}},
        "colour": {"oneOf": [{"const": "red"}, {"enum": ["green"]}]},
        "count": {"type": "integer", "format": "uint8", "maximum": 9},
    }
    assert admitting_handles({"properties": fields}) == {"properties": fields}


def test_the_model_can_still_read_a_rule_that_is_taken_out():
    schema = {"type": "string", "description": "An order.", "pattern": "^ord_"}
    assert admitting_handles(schema) == {
        "type": "string",
        "description": 'An order. (Value: pattern "^ord_".)',
    }
