"""Outline one scan of a cohort, with the same calls that the widgets make."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, Spacing
from napari_usseg.batch.segmentation.cases import RunSettings
from napari_usseg.batch.tables.prompts import CasePrompt
from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt, make_prompt
from napari_usseg.image.frame import Frame
from napari_usseg.io.label_files import holds_labels, labelled_frames, select_label
from napari_usseg.io.masks import as_outline
from napari_usseg.io.scan import Scan
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.segmentation import segment

KEYFRAME = "keyframe"
NEIGHBOUR = "neighbour"
"""The `method` of a structure that the prior outlined along with the one asked for."""


@dataclass(frozen=True)
class FrameOutline:
    """One structure on one frame, with what its row of the table needs.

    `outline` is None where a mask is empty. `prompt` is the kind of prompt that it came from.
    `blind` is the outline that the same start gives with the image ignored. An outline that was
    read `from_mask` is measured by its pixels. `labels` shows the structures found along with it.
    `playback_break` says that a tracked clip restarts or reverses on this frame.
    """

    frame: int
    label: int
    outline: Outline | None
    spacing: Spacing | None
    prompt: str = ""
    method: str = ""
    confidence: float | None = None
    doubtful: Array | None = None
    lost: bool | None = None
    blind: Outline | None = None
    from_mask: bool = False
    labels: Array | None = None
    playback_break: str | None = None


@dataclass(frozen=True)
class ScanSegmenter:
    """Outlines the structures of one scan under a run's settings."""

    scan: Scan
    settings: RunSettings
    prior: Prior | None

    def spacing(self, prompt: CasePrompt, outline: Outline | Array | None) -> Spacing | None:
        """The scale from the table, else the file's at the outline, else the option's.

        Without any it is the pixels' shape, if they are not square.
        """
        points = outline.vertices if isinstance(outline, Outline) else outline
        return (
            self.scan.checked_spacing(prompt.spacing)
            or self.scan.spacing_at(() if points is None else points)
            or self.scan.checked_spacing(self.settings.mm_per_pixel)
            or self.scan.aspect
        )

    def scores_a_mask(self, prompt: CasePrompt) -> bool:
        """Whether the scan is a finished mask, which `evaluate` takes as it is."""
        evaluating = self.settings.command == "evaluate"
        return evaluating and prompt.kind == "none" and holds_labels(self.scan)

    def outline(self, prompts: tuple[CasePrompt, ...], labels: Scan | None) -> list[FrameOutline]:
        """Every structure on every frame that the command asks for."""
        tracking, first = self.settings.command == "track", prompts[0]
        if self.scores_a_mask(first):
            return list(self._from_masks(first))
        if labels is not None and first.kind == "none" and (tracking or self.scan.is_cine):
            starts = self._from_labels(labels, first)
            return self._with_neighbours(self._tracked([*starts] if tracking else [next(starts)]))
        structures = defaultdict(list)
        for prompt in prompts:
            structures[self._label_of(prompt)].append(self._segmented(prompt))
        found = (self._tracked(each) if tracking else each for each in structures.values())
        return self._with_neighbours([outline for structure in found for outline in structure])

    @property
    def names(self) -> dict[int, str]:
        """The name of each structure by its label, if the prior has several."""
        structures = self.prior.structures if self.prior else {}
        return {value: name for name, value in structures.items()} if len(structures) > 1 else {}

    def is_neighbour(self, label: int) -> bool:
        """Whether this is one of the prior's structures other than its first."""
        return label in list(self.names)[1:]

    def _label_of(self, prompt: CasePrompt) -> int:
        """The prompt's label. The default, 1, is the prior's first structure unless it has a 1."""
        is_default = prompt.label == 1 and 1 not in self.names
        return next(iter(self.names), 1) if is_default else prompt.label

    def _prior_for(self, label: int) -> Prior | None:
        return self.prior[label] if self.prior and self.names else self.prior

    def _with_neighbours(self, outlined: list[FrameOutline]) -> list[FrameOutline]:
        """The outlines, and on each of their frames those of the prior's other structures."""
        if not self.names:
            return outlined
        found = {(each.label, each.frame): each for each in outlined}
        for each in outlined:
            labels = self._neighbour_labels(each) if each.labels is None else each.labels
            for label in self.names:
                if (label, each.frame) not in found and (mask := labels == label).any():
                    found[label, each.frame] = FrameOutline(
                        each.frame,
                        label,
                        Outline.from_mask(mask),
                        each.spacing,
                        method=NEIGHBOUR,
                        confidence=each.confidence,
                        lost=each.lost,
                    )
        order = list(self.names)
        return [found[key] for key in sorted(found, key=lambda key: (order.index(key[0]), key[1]))]

    def _neighbour_labels(self, each: FrameOutline) -> Array:
        """The labels of all the prior's structures, fitted around a tracked outline."""
        prior = self._prior_for(each.label)
        assert prior is not None and each.outline is not None
        contour = each.outline.contour
        frame = Frame(self.scan.frame(each.frame), each.spacing, self.scan.valid_at(contour))
        return prior.labels(frame, prior.place(frame, Prompt("contour", contour)), contour)

    def _segmented(self, prompt: CasePrompt) -> FrameOutline:
        label = self._label_of(prompt)
        prior = self._prior_for(label)
        points = np.reshape(prompt.numbers, (-1, 2))
        keyword = "point" if prompt.kind == "click" else prompt.kind
        arguments: dict[str, Any] = {keyword: points} if len(points) else {}
        spacing, valid = self.spacing(prompt, points), self.scan.valid_at(points)
        pixels = self.scan.frame(prompt.frame)
        result = segment(
            pixels,
            **arguments,
            spacing=spacing,
            valid=valid,
            prior=prior,
            method=self.settings.method,
        )
        blind = None
        if self.settings.command == "evaluate" and prior is not None:
            frame = Frame(pixels, spacing, valid)
            blind = prior.blind(frame, make_prompt(frame.shape, frame.aspect, **arguments)).contour
        elif prompt.kind == "box":
            blind = ellipse_in(points)
        return FrameOutline(
            prompt.frame,
            label,
            result.outline if self.names else as_outline(result.contour),
            self.spacing(prompt, result.contour),
            prompt.kind,
            result.method,
            float(result.confidence),
            None if self.names else result.doubtful,
            blind=None if blind is None else as_outline(blind),
            labels=result.labels if self.names else None,
        )

    def _from_masks(self, prompt: CasePrompt) -> Iterator[FrameOutline]:
        for frame in range(self.scan.frame_count):
            mask = select_label(self.scan.frame(frame), self.settings.label)
            outline = Outline.from_mask(mask) if mask.any() else None
            spacing = self.spacing(prompt, outline)
            yield FrameOutline(frame, prompt.label, outline, spacing, from_mask=True)

    def _from_labels(self, labels: Scan, prompt: CasePrompt) -> Iterator[FrameOutline]:
        for frame, mask in labelled_frames(labels, self.settings.label):
            outline = Outline.from_mask(mask)
            spacing = self.spacing(prompt, outline)
            yield FrameOutline(frame, self._label_of(prompt), outline, spacing, "labels")

    def _tracked(self, starts: list[FrameOutline]) -> list[FrameOutline]:
        """One structure on every frame. The starts are its keyframes."""
        from napari_usseg.workflow.tracking import track

        if not self.scan.is_cine:
            raise InputError("It is a still, not a cine.")
        keyframes = {start.frame: start.outline for start in starts if start.outline}
        first = starts[0]
        outline = keyframes.pop(first.frame)
        result = track(
            self.scan.pixels,
            outline,
            first.frame,
            first.spacing,
            self._prior_for(first.label),
            keyframes=keyframes,
            valid=self.scan.valid_at(outline.vertices),
        )
        # A track is no better than the outlines that it started from.
        ceiling = min(1.0 if start.confidence is None else start.confidence for start in starts)
        kinds = {start.frame: start.prompt for start in starts}
        return [
            replace(
                first,
                frame=frame,
                outline=tracked,
                prompt=kinds.get(frame, ""),
                method=KEYFRAME if frame in kinds else "tracking",
                confidence=min(float(result.confidence[frame]), ceiling),
                doubtful=None,
                lost=bool(result.lost[frame]),
                blind=outline,
                labels=None,
                playback_break=result.breaks.get(frame),
            )
            for frame, tracked in enumerate(result.outlines)
        ]


def by_frame(outlined: list[FrameOutline]) -> dict[int, dict[int, Outline]]:
    """The outlines by frame and then by label, as the writers take them."""
    outlines: dict[int, dict[int, Outline]] = defaultdict(dict)
    for each in outlined:
        if each.outline is not None:
            outlines[each.frame][each.label] = each.outline
    return dict(outlines)
