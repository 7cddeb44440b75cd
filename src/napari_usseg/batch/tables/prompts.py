"""Read each scan's prompts from the rows of a table."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Spacing
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.columns import frame_in, spacing_in, unclear_frame_in
from napari_usseg.io.tables import Row

# The columns of each of `segment`'s prompts, most informative first.
_PROMPT_COLUMNS = {
    "landmarks": [
        f"{point}_{axis}" for point in ("apex", "hinge1", "hinge2") for axis in ("row", "col")
    ],
    "box": [f"box_{side}" for side in ("top", "left", "bottom", "right")],
    "click": ["click_row", "click_col"],
}


@dataclass(frozen=True)
class CasePrompt:
    """One structure to outline on one frame. `kind` is "landmarks", "box", "click" or "none"."""

    kind: str = "none"
    numbers: tuple[float, ...] = ()
    frame: int = 0
    label: int = 1
    spacing: float | Spacing | None = None


def has_prompts(table: CaseTable) -> bool:
    """Whether the table has a column of any prompt."""
    columns = (column for columns in _PROMPT_COLUMNS.values() for column in columns)
    return any(table.columns.intersection(_spellings(column)) for column in columns)


def prompts_for(table: CaseTable, scan: Path, kind: str, frame: int) -> tuple[CasePrompt, ...]:
    """The scan's prompts of this `kind`, or for "auto" the most informative in each row.

    `frame` is used where a row gives none.
    """
    prompts: dict[tuple[int, int], CasePrompt] = {}
    for row in table.rows(scan):
        prompt = _prompt(row, kind, frame)
        if prompts.setdefault((prompt.frame, prompt.label), prompt) != prompt:
            raise InputError(
                unclear_frame_in(row)
                or f"{row.place} is a second prompt for the same frame and label; "
                "remove one, or add a label column."
            )
    if not prompts and kind != "none":
        raise InputError(table.why_no_row(scan))
    return tuple(prompts[key] for key in sorted(prompts)) or (CasePrompt(frame=frame),)


def click_in(row: Row) -> tuple[float, ...]:
    """The row's click as (row, column), or () if it has none."""
    return _numbers(row, _PROMPT_COLUMNS["click"])


def _prompt(row: Row, kind: str, frame: int) -> CasePrompt:
    label, own_frame = row.whole_number("label", 1), frame_in(row)
    if label == 0:
        raise InputError(f"{row.place}: label is 0, which is the background.")
    place = frame if own_frame is None else own_frame, label, spacing_in(row)
    for each, columns in _PROMPT_COLUMNS.items():
        if kind in ("auto", each) and (numbers := _numbers(row, columns)):
            return CasePrompt(each, numbers, *place)
    if kind in _PROMPT_COLUMNS:
        raise InputError(f"{row.place} has no {kind}: fill in {', '.join(_PROMPT_COLUMNS[kind])}.")
    return CasePrompt("none", (), *place)


def _numbers(row: Row, columns: list[str]) -> tuple[float, ...]:
    """The numbers in all of these columns, or none if all are empty."""
    numbers = {
        column: row.number(next((s for s in _spellings(column) if s in row.cells), column))
        for column in columns
    }
    given = tuple(number for number in numbers.values() if number is not None)
    if given and (missing := [column for column, number in numbers.items() if number is None]):
        raise InputError(f"{row.place}: {missing[0]} is empty or missing.")
    return given


@cache
def _spellings(column: str) -> list[str]:
    """The headings that a column may have: `click_col` may be `point_x`, `column` or `x`, say."""
    point, _, axis = column.rpartition("_")
    axes = {"row": ("row", "y"), "col": ("col", "column", "x")}.get(axis, (axis,))
    starts = ("click_", "point_", "") if point == "click" else (f"{point}_",)
    headings = [start + axis for start in starts for axis in axes]
    return headings + [heading.replace("_", "") for heading in headings]
