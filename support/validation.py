"""Frozen settings, validated by pydantic, whose errors become one-line `InputError`s."""

import dataclasses
import inspect
import reprlib
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache, partial, wraps
from typing import Any, dataclass_transform

import numpy as np
import pydantic
from pydantic import BeforeValidator, GetPydanticSchema, ValidationError
from pydantic_core import core_schema

from .checks import check_choice
from .errors import InputError

Location = tuple[str | int, ...]
_get_adapter = lru_cache(pydantic.TypeAdapter)


class SettingError(InputError):
    """`location` is the keys and list indices on the path to the invalid value."""

    def __init__(self, message: str, location: Location = ()) -> None:
        super().__init__(message)
        self.location = location


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def settings_class[Settings](cls: type[Settings]) -> type[Settings]:
    """Make a frozen pydantic dataclass. `_explicit_fields` lists the arguments that were passed."""
    config = pydantic.ConfigDict(validate_default=True)
    model_class: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=config)
    validate, signature = model_class.__init__, inspect.signature(model_class)

    @wraps(validate)
    def validate_init(self: Any, *args: Any, **kwargs: Any) -> None:
        arguments = signature.bind_partial(*args, **kwargs).arguments
        try:
            validate(self, **{name: _to_builtin(value) for name, value in arguments.items()})
        except ValidationError as error:
            raise _format_error(error) from None
        vars(self)["_explicit_fields"] = tuple(arguments)

    model_class.__init__ = validate_init
    return model_class


def parse_dataclass[Settings](cls: type[Settings], subject: str, settings: Any) -> Settings:
    """Build the dataclass `cls` from a mapping of its fields."""
    if not isinstance(settings, Mapping):
        raise InputError(f"{subject} must be `key: value` settings, not {reprlib.repr(settings)}")
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    for key in settings:
        check_choice(f"{subject} setting", key, [field.name for field in fields])
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in settings:
            raise InputError(f"the {subject} needs a {field.name!r} setting")
    return cls(**settings)


def validate_argument(name: str, cls: Any, value: Any) -> Any:
    """Validate `value`, the function argument `name`, against the annotated type `cls`."""
    try:
        return _get_adapter(cls).validate_python(_to_builtin(value))
    except ValidationError as error:
        raise _format_error(error, name) from None


# Validators, for `Annotated`.


def make_rule(schema: core_schema.CoreSchema, message: str) -> GetPydanticSchema:
    """Attach to `schema` a `message` that completes "NAME must be", or is a full sentence."""
    custom_schema = core_schema.custom_error_schema(schema, "rule", custom_error_message=message)
    return GetPydanticSchema(lambda *_: custom_schema)


def require_integer(low: int, high: int, subject: str = "") -> GetPydanticSchema:
    schema = core_schema.int_schema(ge=low, le=high, strict=True)
    return make_rule(schema, f"{subject and f'{subject} must be '}an integer from {low} to {high}")


def require_real(low: float, high: float) -> GetPydanticSchema:
    schema = core_schema.float_schema(ge=low, le=high, strict=True)
    return make_rule(schema, f"a number from {low:g} to {high:g}")


def require_member(values: Iterable[int], message: str) -> GetPydanticSchema:
    integer, member = core_schema.int_schema(strict=True), core_schema.literal_schema(list(values))
    return make_rule(core_schema.chain_schema([integer, member]), message)


def require_name(subject: str, choices: Collection[str]) -> BeforeValidator:
    return BeforeValidator(lambda value: check_choice(subject, value, choices))


def require_settings(
    cls: type, subject: str, shorthand: str | None = None
) -> pydantic.PlainValidator:
    """Accept nested settings: None, a `cls`, its fields, or its `shorthand` field alone."""
    return pydantic.PlainValidator(partial(_parse_nested, cls, subject, shorthand))


BOOLEAN = make_rule(core_schema.bool_schema(), "on or off (true or false)")
ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def _parse_nested(cls: type, subject: str, shorthand: str | None, value: Any) -> Any:
    if value is None or isinstance(value, cls):
        return value
    is_short = shorthand and not isinstance(value, Mapping)
    return parse_dataclass(cls, subject, {shorthand: value} if is_short else value)


def _to_builtin(value: Any) -> Any:
    """Convert NumPy scalars to Python's, and arrays, ranges and iterators to lists."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return [item if type(item) is int else _to_builtin(item) for item in value]
    return value


def _format_error(error: ValidationError, *parents: str) -> SettingError:
    first = error.errors()[0]
    location = (*parents, *first["loc"])
    if cause := first.get("ctx", {}).get("error"):
        return SettingError(str(cause), location + getattr(cause, "location", ()))
    name = next(step for step in reversed(location) if isinstance(step, str))
    if first["type"] == "missing":
        return SettingError(f"{name} is missing a value", location)
    expected = first["msg"].removeprefix("Input should be ").replace("a valid ", "a ")
    if " must be " not in expected:
        expected = f"{name if name == location[-1] else f'each of {name}'} must be {expected}"
    return SettingError(f"{expected}, not {reprlib.repr(first['input'])}", location)
