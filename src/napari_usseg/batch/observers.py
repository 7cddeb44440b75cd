"""The `compare` command: agreement between two readings of one cohort."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.batch.analysis.summary import FINAL, OBSERVERS, PATIENTS
from napari_usseg.io import pages
from napari_usseg.io.charts import COLOURS, Series, chart
from napari_usseg.io.headings import formatted, heading, quantity_and_unit
from napari_usseg.io.tables import Row, read_table, rounded, write_table
from napari_usseg.measure.reliability import FEWEST_PATIENTS, bland_altman, icc

_PATIENT_COLUMNS = ("patient", "patient_id", "subject", "subject_id", "name", "id")
_NOT_MEASURED = ("height_cm", "weight_kg", "bsa_m2")
_METHOD = (
    "Differences are {1} minus {0}. The limits of agreement lie 1.96 standard deviations from the "
    "bias. The ICC is ICC(2,1): two-way random effects, absolute agreement, single readings. "
    "Brackets hold 95% confidence intervals."
)


@dataclass(frozen=True)
class _Readings:
    """One observer's row of each patient."""

    name: str
    rows: dict[str, Row]


def compare_cohorts(
    sources: list[Path], observers: tuple[str, str] | None, out: Path, overwrite: bool
) -> list[str]:
    """Write the page `out` and a CSV beside it. Return lines that sum them up."""
    if len(sources) > 2:
        raise InputError("Give two tables or output folders, or one with --observers.")
    if out.suffix.lower() != ".html":
        raise InputError(f"--out is the page to write, so {out.name} must end in .html.")
    for file in (out, out.with_suffix(".csv")):
        if file.exists() and any(file.samefile(each) for each in sources if each.exists()):
            raise InputError(f"The results would replace {file}; choose another --out.")
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists. Choose another --out, or pass --overwrite.")
    chosen = observers or (("model", FINAL) if len(sources) == 1 else (None, None))
    first, second = map(_read, (sources[0], sources[-1]), chosen)
    patients = [patient for patient in first.rows if patient in second.rows]
    pairs = _paired_values(first, second, patients)
    rows = [{"measurement": c} | bland_altman(*v.T) | icc(v) for c, v in pairs.items()]
    notes = [f"{len(patients)} patients are in both."]
    for own, other in ((first, second), (second, first)):
        if alone := len(own.rows.keys() - other.rows.keys()):
            notes.append(f"{alone} are only in {own.name}, and were left out.")
    names = (first.name, second.name) if first.name != second.name else ("first", "second")
    headings = "Measurement", "Patients", "Bias", "Limits of agreement", "ICC"
    out.parent.mkdir(parents=True, exist_ok=True)
    contents = (
        pages.element("p", " ".join(notes)),
        pages.element("p", _METHOD.format(*names), class_="note"),
        pages.table("", headings, (list(_cells(row)) for row in rows)),
        pages.element("h2", "Bland-Altman plots"),
        pages.columns(_plot(pairs[row["measurement"]], row) for row in rows),
    )
    pages.write_page(out, "Agreement of {} and {}".format(*names), contents)
    write_table(out.with_suffix(".csv"), map(rounded, rows))
    lines = ("{}: n {}, bias {}, limits {}, ICC(2,1) {}".format(*_cells(row)) for row in rows)
    return [*notes, "Differences are {1} minus {0}.".format(*names), *lines]


def _read(source: Path, observer: str | None) -> _Readings:
    path = source / (OBSERVERS if observer else PATIENTS) if source.is_dir() else source
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    rows = read_table(path, _is_header, "a column called patient")
    if observer is not None:
        known = sorted({row.text("observer") for row in rows} - {""})
        if observer not in known:
            others = f"it has {', '.join(known)}" if known else "it needs a column called observer"
            raise InputError(f"{path.name} has no observer called {observer}; {others}.")
        rows = [row for row in rows if row.text("observer") == observer]
    by_patient: dict[str, Row] = {}
    for row in rows:
        patient = row.text(next(column for column in _PATIENT_COLUMNS if column in row.cells))
        if not patient:
            raise InputError(f"{row.place} names no patient.")
        if by_patient.setdefault(patient, row) is not row:
            raise InputError(f"{row.place} is a second row for {patient}.")
    return _Readings(observer or source.absolute().stem, by_patient)


def _is_header(columns: list[str]) -> bool:
    return sum(map(bool, columns)) > 1 and not set(columns).isdisjoint(_PATIENT_COLUMNS)


def _paired_values(first: _Readings, second: _Readings, patients: list[str]) -> dict[str, Array]:
    """The (patients, 2) values of each column with a unit that enough patients have in both."""
    if len(patients) < FEWEST_PATIENTS:
        raise InputError(
            f"Agreement needs {FEWEST_PATIENTS} patients who are in both {first.name} and "
            f"{second.name}, under the same name; there are {len(patients)}."
        )
    pairs = {}
    for column in first.rows[patients[0]].cells:
        if quantity_and_unit(column)[1] and column not in _NOT_MEASURED:
            numbers = [[each.rows[p].number(column) for each in (first, second)] for p in patients]
            values = np.array(numbers, dtype=float)
            if np.isfinite(values).all(axis=1).sum() >= FEWEST_PATIENTS:
                pairs[column] = values
    if not pairs:
        raise InputError(
            f"No measurement has both values for {FEWEST_PATIENTS} patients. Columns are matched "
            "by a name that ends in its unit, such as ef_pct or edv_ml."
        )
    return pairs


def _cells(row: dict[str, Any]) -> Iterator[str]:
    column = row["measurement"]

    def span(name: str, like: str) -> str:
        return " to ".join(formatted(like, row[f"{name}_{end}"]) for end in ("low", "high"))

    yield from (heading(column), str(row["n"]))
    yield f"{formatted(column, row['bias'])} ({span('bias', column)})"
    yield span("limit", column)
    yield f"{formatted('icc', row['icc'])} ({span('icc', 'icc')})"


def _plot(values: Array, row: dict[str, Any]) -> Element:
    means, column = values.mean(axis=1), row["measurement"]
    ends = np.nanmin(means), np.nanmax(means)
    series = [
        Series(means, values[:, 1] - values[:, 0], colour=COLOURS[0], width=1.2, dots=True),
        Series(ends, [row["bias"]] * 2, "Bias"),
        Series(ends, [row["limit_low"]] * 2, "Limits of agreement", COLOURS[1], dashed=True),
        Series(ends, [row["limit_high"]] * 2, colour=COLOURS[1], dashed=True),
    ]
    unit = quantity_and_unit(column)[1]
    return pages.figure(chart(series, f"Mean ({unit})", f"Difference ({unit})"), heading(column))
