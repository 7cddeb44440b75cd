"""The Values tab."""

from pathlib import Path

from napari_usseg.base.errors import InputError
from napari_usseg.io.tables import write_table
from napari_usseg.measure.tables import Row
from napari_usseg.plugin.runner import single_step
from napari_usseg.plugin.widgets.controls import Chooser, row_of
from napari_usseg.plugin.widgets.panel import Panel
from napari_usseg.plugin.widgets.table import Table

_TABLES = {
    "This scan": "scan",
    "Whole exam": "exam",
    "Each beat": "beats",
    "Each frame": "frames",
    "Calipers": "calipers",
}


class ValuesTab:
    """Every number, in one of several tables, and their export."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._state = panel, panel.state
        self.which = Chooser(_TABLES.items)
        self.which.setToolTip("The table to show.")
        self.which.activated.connect(self.refresh)
        export = panel.button("Export…", "Write this table as CSV.", self._ask_export)
        panel.add("", row_of(self.which, export))
        self._summary = panel.add("", Table("The means of the usable beats.", sideways=True))
        self._lines = panel.add("", Table("Click a frame's line to go there."))
        self._lines.clicked.connect(lambda at: self._go_to(self._lines.rows[at.row()]))
        self._lines.hide()

    def rows(self) -> list[Row]:
        """The chosen table as it is now."""
        if self._state.current is None:
            return []
        reading, which = self._state.current.annotation, self.which.value
        if which in ("exam", "calipers"):
            return [self._state.exam.summary] if which == "exam" else reading.caliper_rows()
        results = reading.results(self._state.choices.label)
        return {"scan": [results.summary], "beats": results.beats, "frames": results.frames}[which]

    def refresh(self) -> None:
        """Show the chosen table."""
        rows, is_summary = self.rows(), self.which.value in ("scan", "exam")
        if is_summary:
            rows = [{name: v for name, v in row.items() if v is not None} for row in rows]
        (self._summary if is_summary else self._lines).show_rows(rows)
        self._summary.setVisible(is_summary)
        self._lines.setVisible(not is_summary)

    def export(self, path: Path) -> None:
        """Write the chosen table as CSV."""
        own = self.which.value in ("scan", "beats", "frames")
        label = {"label": self._state.choices.label} if own else {}
        export_rows(self._panel, [label | row for row in self.rows()], path)

    def _ask_export(self) -> None:
        if path := self._panel.ask_path("Export the table", TABLE_FILES, self.which.value):
            self.export(path)

    def _go_to(self, row: Row) -> None:
        self._state.workspace.go_to(row["frame" if "frame" in row else "ed_frame"])


TABLE_FILES = {".csv": "Table"}


def export_rows(panel: Panel, rows: list[Row], path: Path) -> None:
    """Write a table as CSV."""
    if not rows:
        raise InputError("This table is empty.")
    panel.write(single_step("Writing", write_table, path, rows), path)
