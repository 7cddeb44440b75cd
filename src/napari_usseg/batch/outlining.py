"""Outline one scan of a cohort, with the same calls that the widgets make."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.batch.cases import Settings
from napari_usseg.batch.prompt_table import Mark
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import trace
from napari_usseg.geometry.prompt import make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.io.labelled import labelled_frames, select_label
from napari_usseg.io.scan import Scan
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.segmentation import segment


@dataclass(frozen=True)
class Finding:
    """One structure on one frame.

    `mark` says where it is and what it came from. `blind` is the outline that the same start gives
    with the image ignored. A finding that was read from a mask file keeps the `mask`.
    """

    mark: Mark
    contour: Array
    confidence: float | None = None
    method: str = ""
    doubtful: Array | None = None
    lost: bool | None = None
    blind: Array | None = None
    mask: Array | None = None


@dataclass(frozen=True)
class Outliner:
    """A scan with what is known about it and the run."""

    scan: Scan
    settings: Settings
    prior: Prior | None

    def spacing(self, mark: Mark, points: Array) -> Spacing | None:
        """The scale from the table, or else the file's at these points, or else the option's."""
        fallback = check_spacing(self.settings.mm_per_pixel)
        return mark.spacing or self.scan.spacing_at(points) or fallback

    def segmented(self, mark: Mark) -> Finding:
        """The structure that a prompt marks."""
        points = np.reshape(mark.numbers, (-1, 2))
        keyword = "point" if mark.kind == "click" else mark.kind
        arguments: dict[str, Any] = {keyword: points} if len(points) else {}
        spacing, valid = self.spacing(mark, points), self.scan.valid_at(points)
        pixels = self.scan.frame(mark.frame)
        result = segment(
            pixels,
            **arguments,
            spacing=spacing,
            valid=valid,
            prior=self.prior,
            method=self.settings.method,
        )
        blind = None
        if self.settings.command == "evaluate" and self.prior is not None:
            frame = Frame(pixels, spacing, valid)
            prompt = make_prompt(frame.shape, frame.aspect, **arguments)
            blind = self.prior.blind(frame, prompt).contour
        elif mark.kind == "box":
            blind = ellipse_in(points)
        confidence = float(result.confidence)
        return Finding(
            mark, result.contour, confidence, result.method, result.doubtful, blind=blind
        )

    def given(self, mark: Mark) -> list[Finding]:
        """What the scan holds on each frame, where it is a label file itself."""
        findings = []
        for frame in range(self.scan.frame_count):
            mask = select_label(self.scan.frame(frame), self.settings.label)
            contour = trace(mask) if mask.any() else np.empty((0, 2))
            findings.append(Finding(replace(mark, kind="", frame=frame), contour, mask=mask))
        return findings

    def labelled(self, labels: Scan, mark: Mark) -> Iterator[Finding]:
        """The outline on each labelled frame of a label file."""
        for frame, mask in labelled_frames(labels, self.settings.label):
            yield Finding(replace(mark, kind="labels", frame=frame), trace(mask))

    def tracked(self, starts: list[Finding]) -> list[Finding]:
        """One structure on every frame. The starts are its keyframes."""
        from napari_usseg.workflow.tracking import track

        if not self.scan.is_cine:
            raise InputError("It is a still, not a cine.")
        first, *others = starts
        spacing = self.spacing(first.mark, first.contour)
        result = track(
            self.scan.pixels,
            first.contour,
            first.mark.frame,
            spacing,
            self.prior,
            keyframes={other.mark.frame: other.contour for other in others},
            valid=self.scan.valid_at(first.contour),
        )
        # A track is no better than the outlines that it started from.
        ceiling = min(1.0 if start.confidence is None else start.confidence for start in starts)
        kinds = {start.mark.frame: start.mark.kind for start in starts}
        return [
            Finding(
                replace(first.mark, kind=kinds.get(frame, ""), frame=frame, spacing=spacing),
                contour,
                min(float(result.confidence[frame]), ceiling),
                "keyframe" if frame in kinds else "tracking",
                lost=bool(result.lost[frame]),
                blind=first.contour,
            )
            for frame, contour in enumerate(result.contours)
        ]
