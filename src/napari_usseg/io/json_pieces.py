"""JSON text in small pieces, since `json` holds the GIL for the whole of one call."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np


class ConstantDict(dict[str, Any]):
    """A dict that is never changed, so that its JSON is made only once."""

    pieces: list[str] | None = None


class EncodedList:
    """A list whose items are JSON already, each as pieces of text."""

    def __init__(self, items: Iterable[Iterable[str]]) -> None:
        self.items = items


def json_pieces(value: Any, default: Callable[[Any], Any]) -> Iterator[str]:
    """The pieces of `json.dumps(value, default=default)`. An array has one for each frame."""
    if isinstance(value, ConstantDict):
        if value.pieces is None:
            value.pieces = list(json_pieces(dict(value), default))
        yield from value.pieces
    elif isinstance(value, dict) and all(isinstance(name, str) for name in value):
        entries = (_entry(name, each, default) for name, each in value.items())
        yield from _joined("{", entries, "}")
    elif isinstance(value, EncodedList):
        yield from _joined("[", value.items, "]")
    elif isinstance(value, np.ndarray) and value.ndim > 2:
        yield from _joined("[", ([json.dumps(each, default=default)] for each in value), "]")
    else:
        yield json.dumps(value, default=default)


def _entry(name: str, value: Any, default: Callable[[Any], Any]) -> Iterator[str]:
    yield f"{json.dumps(name)}: "
    yield from json_pieces(value, default)


def _joined(opening: str, items: Iterable[Iterable[str]], closing: str) -> Iterator[str]:
    yield opening
    for number, item in enumerate(items):
        if number:
            yield ", "
        yield from item
    yield closing
