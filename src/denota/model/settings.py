"""A method's settings, from keywords in Python, `--set NAME=VALUE` or a model file."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from typing import Any

from denota.errors import DenotaError, listing


def make_settings(kind: Any, given: Mapping[str, object], method: str) -> Any:
    """An instance of the dataclass `kind`. Each given value is checked against the type of its default."""
    defaults = {field.name: field.default for field in fields(kind)}
    chosen = {}
    for name, value in given.items():
        if name not in defaults:
            raise DenotaError(f"Method {method!r} has no setting {name!r}. It has: {listing(defaults, 30)}.")
        try:
            chosen[name] = _like(defaults[name], value)
        except (TypeError, ValueError, KeyError):
            raise DenotaError(f"Setting {name!r} cannot be {value!r}; its default is {defaults[name]!r}.") from None
    return kind(**chosen)


def check_ranges(settings: Any, *, may_be_zero: Collection[str] = (), under_one: Collection[str] = ()) -> None:
    """Refuse any number in `settings` that is not positive and finite, but for the exceptions named."""
    for name, value in asdict(settings).items():
        if isinstance(value, bool | str):
            continue
        numbers = value if isinstance(value, tuple) else (value,)
        if not numbers or (min(numbers) <= 0 and name not in may_be_zero):
            raise DenotaError(f"Setting {name!r} cannot be {value!r}; it has to be above 0.")
        if max(numbers) >= (bound := 1 if name in under_one else math.inf):
            raise DenotaError(f"Setting {name!r} cannot be {value!r}; it has to be under {bound}.")


def _like(default: Any, value: Any) -> Any:
    if isinstance(default, tuple):
        return tuple(_like(default[0], part) for part in (value.split(",") if isinstance(value, str) else value))
    if isinstance(default, bool):
        return {"true": True, "false": False}[str(value).lower()]
    converted = type(default)(str(value))  # through text, so that 2.5 is refused as a whole number
    if isinstance(converted, int | float) and not converted >= 0:
        raise ValueError(value)
    return converted
