"""The ranges and choices of settings, and their checks."""

from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, cast, get_args, get_origin

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError

Formulation: TypeAlias = Literal["extended", "paper"]
"""A method with our additions, or as its paper prints it."""


def check_number(value: Any, low: float, high: float, name: str) -> None:
    """Refuse a `value` outside `low` to `high`. It must be whole if `low` is an int."""
    kind, noun = (Integral, "whole number") if isinstance(low, int) else (Real, "number")
    if not (isinstance(value, kind) and low <= cast(float, value) <= high):
        upto = "up" if high == float("inf") else f"to {high:g}"
        raise InputError(f"The {name} must be a {noun} from {low:g} {upto}, not {value!r}.")


def between(low: float, high: float, **display: object) -> dict[str, object]:
    """A parameter's range, for `Annotated`. Forms read it too, with any `display` settings."""
    return {"min": low, "max": high, **display}


def check_options(options: Any) -> None:
    """Check a dataclass's fields against their `Literal` choices and their `between` ranges.

    A field whose default is None may stay None.
    """
    for field in fields(options):
        value, name = getattr(options, field.name), field.name.replace("_", " ")
        if get_origin(field.type) is Literal:
            check_choice(value, get_args(field.type), name)
        elif value is not None or field.default is not None:
            for limits in getattr(field.type, "__metadata__", ()):
                check_number(value, limits["min"], limits["max"], name)


def check_fixed(options: object, fixed: Mapping[str, object]) -> None:
    """Refuse options that ask a paper's formulation for something that it does not have."""
    for name, value in fixed.items():
        if getattr(options, name) != value:
            raise InputError(
                f"The paper's formulation needs {name}={value!r}. Start from the paper's preset, "
                "or use the extended formulation."
            )
