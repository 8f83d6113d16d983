"""Holds what a user typed to a JSON schema, and words each fault for the key that has it."""

import difflib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from jaxalign.errors import UsageError

BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


class Schema:
    def __init__(self, path: Path) -> None:
        schema = yaml.safe_load(path.read_bytes())
        self.properties: dict[str, dict[str, Any]] = schema["properties"]
        self.required: list[str] = schema.get("required", [])
        self._validator = jsonschema.Draft202012Validator(schema)

    def checked(self, given: Mapping[str, Any], place: Callable[[str], str]) -> dict[str, Any]:
        """Returns a checked value for each of the schema's keys, with defaults for the empty ones.

        `place` words where the user will find a key.
        """
        record = {key: rule["default"] for key, rule in self.properties.items() if "default" in rule}
        for key, rule in self.properties.items():
            if given.get(key) not in (None, ""):
                record[key] = _as_meant(given[key], rule)
            elif key in self.required:
                raise UsageError(f"{place(key)}: is empty; give {rule['description']}")
        for error in self._validator.iter_errors(record):
            key = error.path[0]
            rule = self.properties[key]
            choices = f" ({', '.join(rule['enum'])})" if "enum" in rule else ""
            raise UsageError(f"{place(key)}: {given[key]!r} will not do; give {rule['description']}{choices}")
        return record

    def hint(self, unknown: str) -> str:
        near = difflib.get_close_matches(unknown, self.properties, 1)
        return f"did you mean {near[0]}?" if near else f"the known ones are {', '.join(self.properties)}"


def _as_meant(value: Any, rule: Mapping[str, Any]) -> Any:
    """Converts text from a sheet or `--config`, in any letter case, to the type that the rule wants."""
    if not isinstance(value, str):
        return value
    # In a column with empty cells, pandas writes 2 as 2.0.
    if rule["type"] == "integer" and (whole := value.removesuffix(".0")).isdecimal():
        return int(whole)
    if rule["type"] == "boolean":
        return BOOLEANS.get(value.lower(), value)
    return next((choice for choice in rule.get("enum", ()) if choice.lower() == value.lower()), value)
