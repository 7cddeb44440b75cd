"""Checks of numeric settings."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, cast

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError


def check_number(value: Any, low: float, high: float, name: str) -> None:
    """Refuse a `value` outside `low` to `high`. It must be whole if `low` is an int."""
    kind, noun = (Integral, "whole number") if isinstance(low, int) else (Real, "number")
    if not (isinstance(value, kind) and low <= cast(float, value) <= high):
        upto = "up" if high == float("inf") else f"to {high:g}"
        raise InputError(f"The {name} must be a {noun} from {low:g} {upto}, not {value!r}.")


def check_options(
    options: object,
    choices: Mapping[str, Collection[str]],
    limits: Mapping[str, tuple[float, float]],
) -> None:
    """Check a dataclass's fields. One whose default is None may stay None."""
    for name, allowed in choices.items():
        check_choice(getattr(options, name), allowed, name.replace("_", " "))
    for name, (low, high) in limits.items():
        value = getattr(options, name)
        if value is not None or getattr(type(options), name) is not None:
            check_number(value, low, high, name.replace("_", " "))
