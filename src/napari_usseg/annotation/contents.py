"""A study's records and state, checked and ready for a reading to adopt."""

from collections.abc import Mapping
from typing import NamedTuple

from napari_usseg.annotation import edits
from napari_usseg.annotation.records import Key
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.errors import InputError
from napari_usseg.io.record import Record
from napari_usseg.io.study import Study
from napari_usseg.prior.model import Prior


class Contents(NamedTuple):
    """The slow part of opening a study, which any thread may do."""

    records: dict[Key, Record]
    state: ReadingState

    @classmethod
    def of(cls, study: Study, source: Source, priors: Mapping[str, Prior]) -> "Contents":
        """`priors` holds those that the study's analysis refers to."""
        if study.shape != source.shape:
            raise InputError(f"The study is of a {study.shape} scan, not {source.shape}.")
        records = {
            Key.checked(*key, source): _anticlockwise(each) for key, each in study.records.items()
        }
        sizes = source.frame_count, source.frame_shape
        return cls(records, ReadingState.decode(study.analysis, priors, *sizes))


def _anticlockwise(record: Record) -> Record:
    """A script may have saved a clockwise contour, whose area would count as negative."""
    if record.outline is None or not record.outline.is_polygon or record.outline.area() >= 0:
        return record
    return edits.reshaped(record, record.outline.with_vertices(record.outline.vertices[::-1]))
