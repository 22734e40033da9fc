"""What every section of the settings shares: spelling, strictness and value types."""

import re
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from zonewatch.config.durations import format_duration, parse_duration

T = TypeVar("T")


class Section(BaseModel):
    """Keys are kebab-case in files and snake_case in code. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        populate_by_name=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [item for item in re.split(r"\s*,\s*", value.strip()) if item]
    return value


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    Field(ge=0, allow_inf_nan=False),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"type": ["string", "number"], "examples": ["30s"]}),
]
"""Seconds, written as `500ms`, `30s`, `1h30m` or a bare number."""

Items = Annotated[tuple[T, ...], BeforeValidator(_split_commas)]
"""A list, which a variable may write as `a,b`."""
