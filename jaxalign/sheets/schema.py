"""Holds what a user typed to a JSON schema, and words each fault for the key that has it."""

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any

from jaxalign.errors import UsageError

BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
TYPES = {"string": str, "integer": int, "boolean": bool}


class Schema:
    """Takes a schema of flat values, with the few keywords that `_obeys` knows."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.properties: dict[str, dict[str, Any]] = schema["properties"]
        self.required: list[str] = schema.get("required", [])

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
        for key, value in record.items():
            if not _obeys(value, rule := self.properties[key]):
                choices = f" ({', '.join(rule['enum'])})" if "enum" in rule else ""
                raise UsageError(
                    f"{place(key)}: {given[key]!r} will not do; give {rule['description']}{choices}"
                )
        return record

    def hint(self, unknown: str) -> str:
        near = difflib.get_close_matches(unknown, self.properties, 1)
        return f"did you mean {near[0]}?" if near else f"the known ones are {', '.join(self.properties)}"


def _obeys(value: Any, rule: Mapping[str, Any]) -> bool:
    if type(value) is not TYPES[rule["type"]] or value not in rule.get("enum", [value]):
        return False
    if isinstance(value, str):
        return bool(re.search(rule.get("pattern", ""), value)) and len(value) <= rule.get(
            "maxLength", len(value)
        )
    return rule.get("minimum", value) <= value <= rule.get("maximum", value)


def _as_meant(value: Any, rule: Mapping[str, Any]) -> Any:
    """Converts text from a sheet or `--config`, in any letter case, to the type that the rule wants."""
    if isinstance(value, float) and value.is_integer() and rule["type"] == "integer":
        return int(value)
    if not isinstance(value, str):
        return value
    # In a column with empty cells, pandas writes 2 as 2.0.
    if rule["type"] == "integer" and (whole := value.removesuffix(".0")).isdecimal():
        return int(whole)
    if rule["type"] == "boolean":
        return BOOLEANS.get(value.lower(), value)
    meant = re.sub(r"\W?seq$", "", value.lower())  # as in ATAC-seq
    return next(
        (choice for choice in rule.get("enum", ()) if choice.lower() in (value.lower(), meant)), value
    )
