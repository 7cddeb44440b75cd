"""The part of a report that shows one scan: pictures, curves, beats, calipers and provenance."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.results import Results, phases_of
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import Structure
from napari_usseg.base.confidence import CHECK_BELOW
from napari_usseg.base.palette import PROMPT
from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.io import pages
from napari_usseg.io.charts import COLOURS, Series, chart
from napari_usseg.io.headings import formatted, heading, quantity_and_unit
from napari_usseg.io.overlays import OverlayRenderer
from napari_usseg.io.pages import Content, element
from napari_usseg.measure.tables import Row

_VIEWS = {"4CH": "apical four-chamber", "2CH": "apical two-chamber"}
_TITLES = {"strain_pct": "Longitudinal strain", "mass_g": "LV mass"}
_PICTURE_PIXELS = 480
_MOST_BEATS = 30  # beyond this, only those that were left out are listed
_MOST_CALIPER_PICTURES = 4
_CALIPER = -1  # a label that no structure has


@dataclass(frozen=True)
class _Picture:
    frame: int
    caption: str
    outlines: dict[int, Outline]


@dataclass(frozen=True)
class ScanSection:
    """What a report says of one reading at one moment, so that any thread may lay it out.

    `measured` holds the reading's main results, and then those of any further structures by name.
    """

    number: int
    is_counted: bool
    source: Source
    measured: list[tuple[str, Results]]
    structures: dict[int, Structure]
    pictures: list[_Picture]
    calipers: list[Row]
    provenance: Row

    @classmethod
    def of(cls, reading: Annotation, number: int, is_counted: bool) -> "ScanSection":
        """`is_counted` says whether the exam's own values come from this scan."""
        outlined = {key.label for key, record in reading.records.items() if record.outline}
        structures = {label: reading.structure(label) for label in sorted(outlined)}
        further = sorted(outlined - {reading.main_label, *reading.state.labels})
        labels = [reading.main_label, *further] if reading.kind or outlined else []
        measured = [(reading.structure(label).name, reading.results(label)) for label in labels]
        pictures = list(_outline_pictures(reading, [results for _, results in measured]))
        pictures += list(_caliper_pictures(reading))[:_MOST_CALIPER_PICTURES]
        parts = measured, structures, pictures, reading.caliper_rows(), reading.provenance()
        return cls(number, is_counted, reading.source, *parts)

    def contents(self) -> Iterator[Content]:
        """The elements of the section. This reads the frames that are shown."""
        view = self.measured[0][1].view if self.measured else None
        yield element("h2", f"Scan {self.number}", view and f": {_VIEWS.get(view, view)}")
        if self.pictures:
            yield pages.columns(self._figures())
            yield _key(self.structures.values())
        for name, results in self.measured:
            yield element("h3", name) if len(self.measured) > 1 else None
            yield problem_note(results.problem)
            for frame, phase in results.unchecked.items():
                yield problem_note(f"A beat was corrected, but not at {phase} (frame {frame}).")
            yield pages.columns(_charts(results))
            yield from _beat_tables(results)
        if self.calipers:
            yield _table("Calipers", [{"caliper": n} | r for n, r in enumerate(self.calipers, 1)])
        yield pages.facts("Provenance", self._provenance())

    def _figures(self) -> Iterator[Element]:
        scan = self.source.as_scan()
        drawn = [outline for each in self.pictures for outline in each.outlines.values()]
        spacing = self.source.scale_at(drawn[0].vertices)
        colours = {_CALIPER: PROMPT} | {n: each.colour for n, each in self.structures.items()}
        renderer = OverlayRenderer(
            scan, self.pictures[0].frame, drawn, spacing, _PICTURE_PIXELS, colours=colours
        )
        for each in self.pictures:
            image = renderer.draw(scan.frame(each.frame), each.outlines)
            yield pages.figure(pages.picture(image, each.caption), each.caption)

    def _provenance(self) -> dict[str, str | None]:
        made, count = self.provenance, self.source.frame_count
        scale = "none, so sizes are in pixels"
        if made["row_mm"]:
            size = f"{made['row_mm']:.4g} \N{MULTIPLICATION SIGN} {made['col_mm']:.4g} mm"
            scale = f"{size} per pixel; source: {made['scale_source']}"
        step = made["frame_time_s"]
        timing = f", {1000 * step:.4g} ms apart" if step else ", at unknown times"
        doubtful = [frame for _, results in self.measured for frame in results.doubtful]
        return {
            "Observer": made["observer"],
            "Software": made["version"] and f"napari-usseg {made['version']}",
            "Model": made["model"],
            "Model's terms": made["model_terms"],
            "Scale": scale,
            "Frames": f"{count}{timing}" if count > 1 else None,
            "Edited frames": _ranges(made["edited_frames"]) or "none",
            "Doubtful frames": _ranges(doubtful) or "none",
        }


def problem_note(problem: str | None) -> Content:
    """The reason that stands in place of numbers."""
    return problem and element("p", problem, class_="problem")


def value_grid(row: Row) -> Content:
    """The numbers of a summary that are known. A low confidence comes with a warning."""
    cells = []
    for column, value in row.items():
        if isinstance(value, float) and (column != "confidence" or not row["problem"]):
            quantity, unit = quantity_and_unit(column)
            index = " index" if column.endswith("_per_m2") else ""
            shown = element("dd", formatted(column, value), element("small", f" {unit}"))
            cells.append(element("div", element("dt", _TITLES.get(column, quantity), index), shown))
    doubted = not row["problem"] and row["confidence"] < CHECK_BELOW
    warning = "The confidence is low. Check the outlines before using these numbers."
    return element("div", element("dl", *cells), problem_note(warning) if doubted else None)


def _outline_pictures(reading: Annotation, measured: list[Results]) -> Iterator[_Picture]:
    """The first usable beat of each structure, or else its first outline."""
    captions: dict[int, str] = {}
    for results in measured:
        second = "Peak" if results.kind == "vessel" else "End-systole"
        seen = (row["frame"] for row in results.frames if not row["lost"])
        if beat := next((row for row in results.beats if not row["problem"]), None):
            for phase, frame in zip(("End-diastole", second), phases_of(beat), strict=True):
                captions.setdefault(frame, f"{phase} of beat {beat['beat']}, frame {frame}")
        elif (first := next(seen, None)) is not None:
            captions.setdefault(first, f"Frame {first}")
    for frame, caption in captions.items():
        records = sorted(reading.on_frame(frame).items(), reverse=True)  # the first on top
        if outlines := {label: record.outline for label, record in records if record.outline}:
            yield _Picture(frame, caption, outlines)


def _caliper_pictures(reading: Annotation) -> Iterator[_Picture]:
    for number, (frame, points) in enumerate(reading.calipers, start=1):
        line = Outline("pair" if len(points) == 2 else "curve", (np.array(points),))
        yield _Picture(frame, f"Caliper {number}, frame {frame}", {_CALIPER: line})


def _key(structures: Iterable[Structure]) -> Element:
    parts: list[Content] = []
    for each in structures:
        parts += [element("span", "■ ", style=f"color:{each.colour}"), f"{each.name}\N{EM SPACE}"]
    return element("p", *parts, class_="note")


def _charts(results: Results) -> Iterator[Element]:
    rows, curve = results.frames, results.curve
    if len(rows) < 2 or curve is None:
        return
    axis = "time_s" if "time_s" in rows[0] else "frame"
    frames = np.array([row["frame"] for row in rows])

    def values(column: str, at: Sequence[int] | Array = frames) -> Array:
        chosen = (rows[index] for index in np.searchsorted(frames, at))
        return np.array(
            [None if r["lost"] and column != axis else r.get(column) for r in chosen], float
        )

    if not np.isfinite(values(curve)).any():
        return
    width = 0.6 if len(results.beats) > _MOST_BEATS else 1.5
    series = [Series(values(axis), values(curve), width=width)]
    names = "End-diastole", "Peak" if results.kind == "vessel" else "End-systole"
    for name, colour, at in zip(names, COLOURS, zip(*results.phases, strict=True), strict=False):
        series.append(Series(values(axis, at), values(curve, at), name, colour, width, dots=True))
    caption = "The dots mark the beats that were used." if results.phases else ""
    yield pages.figure(chart(series, heading(axis), heading(curve)), caption)

    usable = (row["beat"] for row in results.beats if not row["problem"])
    if (beat := next((number for number in usable if number in results.strain), None)) is not None:
        strain = results.strain[beat]
        x, segments = values(axis, strain.frames), list(strain.segments.items())
        # From base to apex on one wall, then on the other: a colour for each level.
        series = [
            Series(x, y, name.replace("_", " "), COLOURS[place % 3], 1, dashed=place > 2)
            for place, (name, y) in enumerate(segments[:3] + segments[:2:-1])
        ]
        series.append(Series(x, strain.whole_wall, "whole wall", width=2.5))
        caption = f"Endocardial longitudinal strain in beat {beat}."
        yield pages.figure(chart(series, heading(axis), heading("strain_pct")), caption)


def _beat_tables(results: Results) -> Iterator[Content]:
    beats, summary = results.beats, results.summary
    if results.kind == "structure" or not beats:
        known = {heading(c): formatted(c, v) for c, v in summary.items() if isinstance(v, float)}
        yield pages.facts("", dict(known))
    if not beats or not any(not row["lost"] for row in results.frames):
        return
    segments = [name for name in beats[0] if name.startswith("strain_") and name != "strain_pct"]
    rows = [{name: row[name] for name in row if name not in segments} for row in beats]
    left_out = [row for row in rows if row.pop("problem")]
    for row in left_out:
        row["beat"] = f"{row['beat']} (left out)"
    if used := len(rows) - len(left_out):
        mean = {name: summary.get(name, "") for name in rows[0]} | {"beat": "Mean"}
        listed = rows if len(rows) <= _MOST_BEATS else []
        yield _table(f"Beats: {used} of {len(rows)} used", [*listed, mean])
    if left_out:
        why = [
            (str(row["beat"]), "{} to {}".format(*sorted(phases_of(row))), row["problem"])
            for row in beats
            if row["problem"]
        ]
        yield pages.table("Beats left out", ("Beat", "Frames", "Why"), why)
    if any(summary.get(name) is not None for name in segments):
        walls: dict[str, dict[str, str]] = {}
        for name in segments:
            _, level, wall, _ = name.split("_")
            walls.setdefault(wall, {})[level] = formatted(name, summary[name])
        levels = list(next(iter(walls.values())))
        yield pages.table(
            "Strain at end-systole by segment (%), mean of the beats used",
            ["Wall", *map(str.capitalize, levels)],
            ([wall, *(values[level] for level in levels)] for wall, values in walls.items()),
        )


def _table(caption: str, rows: list[Row]) -> Element:
    """The rows, without the columns in which nothing is known."""
    names = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
    cells = ([formatted(name, row.get(name)) for name in names] for row in rows)
    return pages.table(caption, list(map(heading, names)), cells)


def _ranges(frames: list[int]) -> str:
    """Frame numbers as "3, 7 to 9"."""
    numbers = np.unique(frames)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if frames else []
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
