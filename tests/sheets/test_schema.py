"""The check of a row or a config agrees with a whole validator of JSON schemas."""

import json
from pathlib import Path

import pytest

from jaxalign.sheets.schema import _obeys
from jaxalign.sheets.sheet import ROW_SCHEMA

jsonschema = pytest.importorskip("jsonschema")
yaml = pytest.importorskip("yaml")

CONFIG_SCHEMA = Path(__file__).parents[2] / "workflow/schemas/config.schema.yaml"
SCHEMAS = json.loads(ROW_SCHEMA.read_bytes()), yaml.safe_load(CONFIG_SCHEMA.read_bytes())
VALUES = [
    -1,
    0,
    1,
    1000,
    1001,
    1.5,
    True,
    [1],
    {},
    "",
    "1",
    "a b",
    "-a",
    "é",
    "cpu",
    "ONT",
    "a" * 150,
    "a" * 151,
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_rule_is_held_as_the_standard_says(schema):
    for rule in schema["properties"].values():
        assert rule.keys() <= {
            "description",
            "default",
            "type",
            "enum",
            "pattern",
            "maxLength",
            "minimum",
            "maximum",
        }
        validator = jsonschema.Draft202012Validator(rule)
        assert [_obeys(value, rule) for value in VALUES] == [validator.is_valid(value) for value in VALUES]
