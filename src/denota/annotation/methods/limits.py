"""The range of a method's settings, checked when they are made."""

import math
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from denota.errors import DenotaError


def check_ranges(settings: Any, *, may_be_zero: Collection[str] = (), under_one: Collection[str] = ()) -> None:
    """Refuse any number in `settings` that is not positive and finite, but for the exceptions named."""
    for name, value in asdict(settings).items():
        if isinstance(value, bool):
            continue
        numbers = value if isinstance(value, tuple) else (value,)
        if not numbers or (min(numbers) <= 0 and name not in may_be_zero):
            raise DenotaError(f"Setting {name!r} cannot be {value!r}; it has to be above 0.")
        if max(numbers) >= (bound := 1 if name in under_one else math.inf):
            raise DenotaError(f"Setting {name!r} cannot be {value!r}; it has to be under {bound}.")
