"""Train a prior from Labels and Shapes layers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes

from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.masks import bounds, rasterise
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.masks import paint
from napari_usseg.io.training_sets import TrainingSet
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.outlines import is_closed, outline_of, shapes_by_label
from napari_usseg.plugin.layers.prompts import closed_shapes
from napari_usseg.plugin.layers.view import placement, view_of
from napari_usseg.prior.labels import check_structures
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import train_steps

Example = tuple[str, int, Array]
"""A name, a frame, and a mask or a label image."""
LabelsToLearn = int | Mapping[str, int]
"""One label, or the labels of several structures by name."""


def train_from_layers(
    labels: Layer | Sequence[Layer],
    images: Image | Sequence[Image] | None = None,
    *,
    label: int = 1,
    structures: Mapping[str, int] | None = None,
    separate_frames: bool = False,
    **options: Any,
) -> Prior:
    """Train a prior from layers.

    Parameters
    ----------
    labels : Labels or Shapes layers
        Every painted frame of a stack counts, and every closed shape. If shapes have a "label"
        feature, those of one frame and label are one example, with its holes and pieces.
    images : Image layers, optional
        One for each of `labels`. With them, the prior also learns how the border looks.
    label : int
        The value to learn from Labels layers.
    structures : mapping of name to label value, optional
        In place of `label`: the structures to learn jointly. Prompts mark the first.
    separate_frames : bool
        The frames of a stack are different patients, so cross-validation may split them.
    **options
        Further arguments of `napari_usseg.train_prior`, such as `folds`.
    """
    layers = [labels] if isinstance(labels, Layer) else list(labels)
    under = [images] * len(layers) if images is None or isinstance(images, Layer) else images
    if len(under) != len(layers):
        raise InputError(f"There are {len(under)} image layers for {len(layers)} label layers.")
    wanted = label if structures is None else check_structures(structures)
    sets = [
        finish(layer_examples(layer, image, wanted, separate_frames))
        for layer, image in zip(layers, under, strict=True)
    ]
    return finish(training_steps(sets, structures=structures, **options))


def layer_examples(
    layer: Layer,
    image: Image | None,
    wanted: LabelsToLearn = 1,
    separate_frames: bool = False,
    patient: str | None = None,
) -> Steps[TrainingSet]:
    """Copy the examples out of one layer, with their frames of `image` if there is one."""
    if not isinstance(layer, Labels | Shapes):
        raise InputError("Choose a Labels or Shapes layer to learn from.")
    view = view_of(image or (layer if isinstance(layer, Labels) else _blank_image_under(layer)))
    name, count, shape = layer.name, len(view.frames), view.frames.frame_shape
    examples: Iterator[Example]
    if isinstance(layer, Shapes) and "label" in layer.features:
        by_frame = shapes_by_label(layer, view, values_of(wanted)[0])
        outlines = {
            frame: {
                label: outline_of(shapes)
                for label, shapes in each.items()
                if label in values_of(wanted) and is_closed(*shapes[0])
            }
            for frame, each in by_frame.items()
        }
        examples = _drawn_examples(name, outlines, shape, wanted)
    elif isinstance(layer, Shapes):
        if len(values_of(wanted)) > 1:
            raise InputError(f'{name} needs a "label" feature to tell its structures apart.')
        examples = (
            (f"{name}, shape {i}", frame, _only(values_of(wanted)[0] * rasterise(p, shape), wanted))
            for i, frame, p in closed_shapes(layer, view)
        )
    else:
        read, ending = labels_on(layer, view), ", frame {}" if count > 1 else ""
        examples = ((name + ending.format(i), i, _only(read(i), wanted)) for i in range(count))
    scan = view.source.signature if image else str(layer.unique_id)
    return _collect(view.source, scan, patient, examples, image is not None, separate_frames)


def keyframe_examples(
    reading: Reading,
    wanted: LabelsToLearn,
    separate_frames: bool = False,
    patient: str | None = None,
) -> Steps[TrainingSet]:
    """The frames on which the user made or corrected a wanted region, with their images."""
    labels, source = values_of(wanted), reading.source
    frames = sorted({frame for label in labels for frame in reading.keyframes(label)})
    # A wall's record is its outer border, so the cavity has to be painted over it.
    labels += filter(None, [reading.structure(label).wraps for label in labels])
    found = {frame: {label: reading[label, frame].outline for label in labels} for frame in frames}
    outlines = {
        frame: {label: outline for label, outline in each.items() if outline and outline.closed}
        for frame, each in found.items()
    }
    examples = _drawn_examples(source.name, outlines, source.frame_shape, wanted)
    return _collect(source, source.signature, patient, examples, True, separate_frames)


def values_of(wanted: LabelsToLearn) -> list[int]:
    """The label values."""
    return list(wanted.values()) if isinstance(wanted, Mapping) else [wanted]


def _only(labels: Array, wanted: LabelsToLearn) -> Array:
    """The mask of one label, or the label image with the wanted structures alone."""
    if not isinstance(wanted, Mapping):
        return labels == wanted
    values = values_of(wanted)
    return np.where(np.isin(labels, values), labels, 0).astype(np.min_scalar_type(max(values)))


def _drawn_examples(
    name: str, outlines: dict[int, dict[int, Outline]], shape: Shape, wanted: LabelsToLearn
) -> Iterator[Example]:
    for frame, each in outlines.items():
        if each:
            labels = np.asarray(paint({0: each}, shape))
            yield f"{name}, frame {frame}", frame, _only(labels, wanted)


def _collect(
    source: Source,
    scan: str,
    patient: str | None,
    examples: Iterable[Example],
    with_images: bool,
    separate: bool,
) -> Steps[TrainingSet]:
    """Gather masks on the frames of a scan. The unpainted frames of a stack are skipped.

    Cross-validation keeps a `patient`, or else a `scan`, together, unless frames are `separate`.
    """
    count = source.frame_count

    def steps() -> Steps[TrainingSet]:
        found = TrainingSet(images=[] if with_images else None)
        for name, frame, mask in examples:
            yield Step("Reading labels", frame / count)
            if not mask.any() and count > 1:
                continue
            box = bounds(mask != 0) if mask.any() else ()
            corners = np.array([[part.start, part.stop] for part in box]).T if box else ()
            found.masks.append(mask)
            found.names.append(name)
            found.spacings.append(source.scale_at(corners))
            found.sequences.append(f"{scan} {frame}" if separate else scan)
            found.groups.append(patient if patient and not separate else found.sequences[-1])
            if found.images is not None:
                found.images.append(np.array(source.frames[frame]))
        return found

    return steps()


def training_steps(sets: Sequence[TrainingSet], **options: Any) -> Steps[Prior]:
    """Train on several sets together. Appearance is learned if every set has its images."""
    names = [each.name for each in fields(TrainingSet)]
    merged = TrainingSet(**{n: [x for each in sets for x in getattr(each, n) or ()] for n in names})
    if not merged.masks:
        raise InputError("There is nothing to learn from: no frame holds that label.")
    if any((mask.dtype == bool) == bool(options.get("structures")) for mask in merged.masks):
        raise InputError("Some examples were added for other labels. Remove and add them again.")
    if any(each.images is None for each in sets):
        merged = replace(merged, images=None)
    options |= {"names": merged.names, "groups": merged.groups, "sequences": merged.sequences}
    return (yield from train_steps(merged.masks, merged.images, merged.spacings, **options))


def _blank_image_under(layer: Shapes) -> Image:
    """A blank image under shapes that have none."""
    if layer.nshapes == 0:
        raise InputError(f"{layer.name} holds no shapes.")
    vertices = np.vstack(layer.data)
    size = np.maximum(vertices.max(axis=0) + np.maximum(vertices.min(axis=0), 0), 0).astype(int) + 2
    blank = np.broadcast_to(np.uint8(0), size)
    return Image(blank, rgb=False, contrast_limits=(0, 1), **placement(layer))
