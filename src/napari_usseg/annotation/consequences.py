"""What a change of some records does to the other frames and structures of a reading."""

from contextlib import suppress

from napari_usseg.annotation import heart
from napari_usseg.annotation.propagation import propagated
from napari_usseg.annotation.records import Key, RecordStore
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.base.checks import pixel_size
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.io.record import Record


def consequences(
    store: RecordStore, source: Source, replaced: dict[Key, Record], earlier: ReadingState
) -> dict[Key, Record]:
    """What else changes, now that the store no longer holds these records and this state."""
    state, changes = store.state, {}
    analysed = state.labels if state.heart else ()
    if any(key.label in analysed for key in replaced):
        with suppress(InputError):  # a keyframe is no cavity, which the results report
            is_new = state.heart is not earlier.heart
            changes = heart.spread_corrections(store, source, replaced, is_new)
    structures: dict[int, dict[int, Record]] = {}
    for key, old in replaced.items():
        (label, frame), new = key, store.records.get(key)
        if new and new.keyframe and new.tracked_points is None and label not in analysed:
            if label not in structures:
                structures[label] = store.of_structure(label)
            settings = propagation_settings(state, source, label)
            moved = propagated(structures[label], frame, old, *settings)
            structures[label] |= moved
            changes |= {Key(label, other): record for other, record in moved.items()}
    return changes


def propagation_settings(state: ReadingState, source: Source, label: int) -> tuple[Array, bool]:
    """The `aspect` and `lasting` arguments of `propagated`."""
    aspect, structure = pixel_size(source.scale_at()), state.structures.get(label)
    return aspect / aspect.min(), structure is not None and structure.measure == "vessel"
