"""The main numbers, in large type."""

from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.results import Results
from napari_usseg.annotation.summary import counted_readings
from napari_usseg.base.palette import COLOURS, DOUBT
from napari_usseg.io.headings import heading, quantity_and_unit
from napari_usseg.measure.exam import indexed
from napari_usseg.measure.tables import Row, column, outline_row
from napari_usseg.plugin.widgets.panel import text_label

# Each quantity's title and decimals. A summary's first few that have a value are shown.
QUANTITIES = {
    "ef": ("EF", 0),
    "edv": ("EDV", 0),
    "esv": ("ESV", 0),
    "strain": ("Strain", 1),
    "atrial_volume": ("LA vol.", 0),
    "mass": ("Mass", 0),
    "fmd": ("FMD", 1),
    "mean_diameter": ("Mean", 2),
    "diastolic_diameter": ("Diastole", 2),
    "systolic_diameter": ("Systole", 2),
    "distension": ("Change", 2),
    "volume": ("Volume", 0),
    "area": ("Area", 1),
    "long_axis": ("Length", 1),
    "mean_area": ("Area", 1),
    "mean_length": ("Length", 1),
    "mean_distance": ("Distance", 1),
    "mean_long_axis": ("Long axis", 1),
    "mean_short_axis": ("Short axis", 1),
    "fac": ("FAC", 0),
    "heart_rate": ("HR", 0),
}
_MOST = 7


class Headline(QWidget):
    """A tile for each main number of a summary, over a line that says where they come from."""

    def __init__(self) -> None:
        super().__init__()
        self.summary: Row = {}
        self.tiles, self.caption = [QLabel() for _ in range(_MOST)], text_label()
        self.caption.setTextFormat(Qt.TextFormat.RichText)
        self.caption.setStyleSheet("font-size: 11px")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for place, tile in enumerate(self.tiles):
            tile.setAlignment(Qt.AlignmentFlag.AlignCenter)
            tile.setMinimumWidth(1)
            tile.setStyleSheet("QLabel {background: rgba(128, 140, 160, 40); border-radius: 4px}")
            grid.addWidget(tile, 0, place)
        grid.addWidget(self.caption, 1, 0, 1, _MOST)
        self._grid = grid

    def show_exam(self, exam: Exam, reading: Annotation | None) -> None:
        """Show the reading's numbers, or the biplane ones if it is one of the two views."""
        if reading is None:
            self._show({}, "Click a scan." if exam.scans else "Open a patient's scans.")
        elif not (reading.records or reading.kind):
            self._show({}, "Press Analyse.")
        elif _is_in_biplane(exam, reading) and reading.results().kind == "heart":
            people = {each.observer for each in exam.pairing if each and _is_by_hand(each)}
            warnings = ["The two views are by different observers"] * (len(people) > 1)
            self._show_results(reading.results(), exam.summary, ["Biplane"], warnings)
        elif sizes := _sizes_of_still(reading):
            results = reading.results()
            reason = [results.problem or ""]
            self._show_results(results, results.summary | sizes, ["Single plane"], reason)
        elif problem := reading.results().problem:
            self._show(_despite_problem(reading.results()), "", problem)
        else:
            self._show_scan(exam, reading, reading.results())

    def _show_scan(self, exam: Exam, reading: Annotation, results: Results) -> None:
        summary, parts, warnings = results.summary, [], []
        if results.kind == "heart":
            if summary.get("atrial_problem"):
                warnings.append("No atrial volume: not all of it is outlined")
            parts.append(f"Single plane {results.view or ''}".strip())
            counted, row = counted_readings(exam.scans, exam.paired), exam.summary
            if counted and reading not in counted:
                warnings.append("The exam's values are from another scan: see Patient")
            if exam.paired or sum(each.kind == "heart" for each in exam.scans) > 1:
                warnings.append(row["problem"] or row.get("biplane_problem") or "")
            if exam.height_cm and exam.weight_kg:
                summary = indexed(summary, exam.height_cm, exam.weight_kg)
        self._show_results(results, summary, parts, warnings)

    def _show_results(
        self, results: Results, summary: Row, parts: list[str], warnings: list[str]
    ) -> None:
        if beats := summary["beats_used"]:
            parts.append(f"{beats} beat{'s' * (beats > 1)}")
        if count := len(results.doubtful):
            warnings.insert(0, f"{count} doubtful frame{'s' * (count > 1)}")
        for phase in dict.fromkeys(results.unchecked.values()):
            warnings.insert(0, f"Check {phase} too")
        if any(quantity_and_unit(name)[1].startswith("px") for name in summary):
            warnings.append("In pixels: set the scale under Calipers")
        self._show(summary, " · ".join(parts), " · ".join(filter(None, warnings)))

    def _show(self, summary: Row, caption: str, warning: str = "") -> None:
        self.summary = summary
        columns = known_columns([summary])
        names = list(columns)[:_MOST]
        for place, tile in enumerate(self.tiles):
            tile.setVisible(place < len(names))
            self._grid.setColumnStretch(place, int(place < len(names)))
        for tile, name in zip(self.tiles, names, strict=False):
            unit = quantity_and_unit(name)[1]
            title, decimals = QUANTITIES[columns[name]]
            value, size = f"{summary[name]:.{decimals}f}", 15
            if abs(summary[name]) >= 10_000:
                value, size = f"{summary[name] / 1000:.0f}k", 12
            if per_area := summary.get(f"{name}_per_m2"):
                unit += f" · {per_area:.0f}/m²"
            colour = f"color: {COLOURS[0]};" * (name == names[0])
            tile.setText(
                f"<span style='font-size: 10px'>{title}</span><br>"
                f"<b style='font-size: {size + 3}px; {colour}'>{value}</b><br>"
                f"<span style='font-size: 10px'>{unit}</span>"
            )
            tile.setToolTip(heading(name))
        warning = warning and f"<span style='color: {DOUBT}'>{escape(warning)}</span>"
        self.caption.setText(" · ".join(filter(None, [escape(caption), warning])))


def _sizes_of_still(reading: Annotation) -> Row:
    """A ventricle on one frame has no beat, but it has a size. Empty for any other reading."""
    results = reading.results()
    if results.kind != "heart" or len(results.frames) != 1 or (row := results.frames[0])["lost"]:
        return {}
    label = reading.main_label if reading.state.is_heart_or_vessel else None
    outline = reading[reading.key(label, row["frame"])].outline
    assert outline is not None
    return outline_row(outline, reading.source.scale_at(outline.vertices)) | row


def _despite_problem(results: Results) -> Row:
    """A vessel's diameter needs neither a pulse nor a dilation, only walls on most frames."""
    summary = results.summary
    is_seen = results.kind == "vessel" and summary.get("frames_lost", 0) < len(results.frames) / 2
    return summary if is_seen else {}


def _is_by_hand(reading: Annotation) -> bool:
    return any(record.keyframe for record in reading.records.values())


def _is_in_biplane(exam: Exam, reading: Annotation) -> bool:
    is_paired = reading in exam.pairing or any(reading in view for view in exam.paired)
    return is_paired and exam.summary["method"] == "biplane"


def known_columns(rows: list[Row]) -> dict[str, str]:
    """The columns of `QUANTITIES` that have a value in any of the rows, each with its quantity."""
    known = {name: None for row in rows for name, value in row.items() if isinstance(value, float)}
    return {name: quantity for quantity in QUANTITIES if (name := column(known, quantity))}
