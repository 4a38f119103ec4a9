"""Validated, frozen settings, with errors that name the key and the nearest known one."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from safeflie.core.errors import InputError, nearest
from safeflie.core.files.objects import names_code

Coordinate = Annotated[float, Field(ge=-100, le=100)]  # the firmware's estimator resets past 100 m


def _three_numbers(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 3:
        raise ValueError("needs three numbers, as in [0.5, 0, 1]")
    return value


Vector = Annotated[tuple[Coordinate, Coordinate, Coordinate], BeforeValidator(_three_numbers)]


def lower_keys(data: Mapping[Any, Any]) -> dict[str, Any]:
    """Keys may be typed in any letter case."""
    return {str(key).strip().lower(): value for key, value in data.items()}


def as_lists(value: Any) -> Any:
    """An array or a tensor, or a list of them, as plain numbers."""
    if isinstance(value, list | tuple) and any(hasattr(each, "tolist") for each in value):
        return [each.tolist() if hasattr(each, "tolist") else each for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def built_in_or_code(value: str, known: tuple[str, ...]) -> str:
    """For a setting that takes one of the `known` names, or a user's FILE.py:NAME."""
    if value.strip().lower() in known:
        return value.strip().lower()
    if not names_code(value):
        raise ValueError(f"must be {', '.join(known)} or FILE.py:NAME")
    return value


class Section(BaseModel):
    """A group of settings. Keys and choices may be typed in any letter case."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        ser_json_inf_nan="strings",
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        cleaned = {}
        for name, value in lower_keys(data).items():
            value = as_lists(value)
            kind = cls.model_fields[name].annotation if name in cls.model_fields else None
            if isinstance(value, str) and get_origin(kind) is Literal:
                value = value.strip().lower().replace("_", "-")
            if kind in (str, str | None):
                value = getattr(value, "typed", value)  # see core.files: 01 names another body than 1
            if (
                kind in (int, int | None)
                and isinstance(value, str)
                and re.fullmatch(r"[\d.]{1,9}e\d\d?", value, re.I)
            ):
                value = float(value)  # YAML 1.1 takes 1e5 for text
            if value is None and kind is str and cls.model_fields[name].default == "":
                value = ""
            if isinstance(value, bool) and kind in (int, float, float | None):
                raise ValueError(f"{name} needs a number, not {str(value).lower()}")
            cleaned[name] = value
        return cleaned


SectionType = TypeVar("SectionType", bound=BaseModel)


def keys_of(section: type[BaseModel], prefix: str = "") -> Iterator[str]:
    """Every dotted key of a section, groups included."""
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind, f"{prefix}{name}.")


def meant(key: str, known: list[str]) -> str:
    """The known keys that end as `key` does, or else the one that it most resembles."""
    misplaced = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    return "' or '".join(misplaced) or nearest(key, known)


def validate(section: type[SectionType], data: Any, source: str) -> SectionType:
    """Build `section` from plain data, or raise an InputError that lists what is wrong."""
    try:
        return section.model_validate(data)
    except ValidationError as error:
        problems = [_describe(section, dict(problem)) for problem in error.errors()[:10]]
        raise InputError(f"{source}: " + "; ".join(problems)) from None


def _describe(section: type[BaseModel], problem: dict[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key '{key}' (did you mean '{meant(key, list(keys_of(section)))}'?)"
    if problem["type"] == "missing":
        return f"{key} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    given = "" if isinstance(problem["input"], dict) else f" (got {str(problem['input'])[:60]!r})"
    return f"{key}: {message}{given}" if key else message
