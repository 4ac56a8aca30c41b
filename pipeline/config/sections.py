"""YAML as typed sections, with a message for every unknown key and value out of range."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.errors import UserError, suggest


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Schema = TypeVar("Schema", bound=Section)


def read_yaml(path: Path) -> Any:
    """Reads YAML 1.2, as DVC does: `1e-4` is a number, and `on` and `off` are words."""
    try:
        return YAML(typ="safe", pure=True).load(path)
    except (OSError, YAMLError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def parse(schema: type[Schema], values: object, source: str, *under: str) -> Schema:
    """Checks the values found in `source` under those keys. The error lists every fault."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            place = fault["loc"]
            if place[1:] == (0,) and not isinstance(cast(Any, values)[place[0]], list):
                place = place[:1]  # A number, which was read as a sweep of one.
            key = ".".join(map(str, (*under, *place)))
            if fault["type"] == "extra_forbidden":
                hint = suggest(str(fault["loc"][-1]), _keys(Section)) or " Remove it."
                advice = f"there is no such setting.{hint}"
            elif fault["type"] == "missing":
                advice = "this setting is missing. Add it."
            else:
                found = "" if isinstance(fault["input"], dict) else f" (found {fault['input']!r})"
                advice = fault["msg"].removeprefix("Value error, ") + found + "."
            faults.append(f"\n  {key}: {advice}")
        raise UserError(f"Invalid {source}:{''.join(faults)}") from error


def _keys(schema: type[Section]) -> Iterator[str]:
    yield from (field.alias or name for name, field in schema.model_fields.items())
    for subclass in schema.__subclasses__():
        yield from _keys(subclass)
