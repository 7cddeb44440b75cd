"""The views that the user paired for biplane values, as the readings' settings hold them."""

from collections.abc import Sequence

from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.summary import VIEWS, main_results, pairing_problem
from napari_usseg.base.errors import InputError

_PAIRED_AS = "paired_as"


def stated_views(readings: Sequence[Annotation]) -> list[list[Annotation]]:
    """A reading of the cine, or of the two stills, of each view; empty unless both are stated."""
    roles = {r.settings[_PAIRED_AS]: r for r in readings if r.settings.get(_PAIRED_AS)}
    views = [
        [roles[role] for role in _roles(view, 1 if view in roles else 2)]
        for view in VIEWS
        if view in roles or set(_roles(view, 2)) <= set(roles)
    ]
    return views if len(views) == 2 else []


def state_views(readings: Sequence[Annotation], views: Sequence[Sequence[Annotation]]) -> None:
    """Pair these four- and two-chamber `views` among an exam's `readings`, or none if empty."""
    if len(views) == 1:
        raise InputError("Biplane values need both a four- and a two-chamber view.")
    for scans in views:
        if [each.source.frame_count > 1 for each in scans] not in ([True], [False, False]):
            raise InputError("Each view is one cine, or the two stills of ED and ES.")
    if problem := pairing_problem([each for view in views for each in view]):
        raise InputError(problem)
    for reading in (each for view in views for each in view):
        if main_results(reading).kind != "heart":
            reading.set_structure(reading.main_label, measure="ventricle")
    for each in readings:
        each.settings.pop(_PAIRED_AS, None)
    for view, scans in zip(VIEWS, views, strict=False):
        for role, reading in zip(_roles(view, len(scans)), scans, strict=True):
            for each in readings:
                if each.source.is_same_scan(reading.source):
                    each.settings[_PAIRED_AS] = role
            if main_results(reading).view != view:
                reading.set_view(view)


def _roles(view: str, scans: int) -> list[str]:
    """What the one cine or the two stills of a view are paired as."""
    return [view] if scans == 1 else [f"{view} ED", f"{view} ES"]
