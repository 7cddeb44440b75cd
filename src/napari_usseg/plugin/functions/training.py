"""Train a prior from Labels and Shapes layers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds, rasterise
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.labelled import TrainingSet
from napari_usseg.plugin.layers.labels import labels_on
from napari_usseg.plugin.layers.outlines import is_closed, outline_of, shapes_by_label
from napari_usseg.plugin.layers.prompts import closed_shapes
from napari_usseg.plugin.layers.view import View, placement, view_of
from napari_usseg.prior.model import Prior
from napari_usseg.prior.training import train_steps

Example = tuple[str, int, Array]
"""A name, a frame and a mask."""


def train_from_layers(
    labels: Layer | Sequence[Layer],
    images: Image | Sequence[Image] | None = None,
    *,
    label: int = 1,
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
    separate_frames : bool
        The frames of a stack are different patients, so cross-validation may split them.
    **options
        Further arguments of `napari_usseg.train_prior`, such as `folds`.
    """
    layers = [labels] if isinstance(labels, Layer) else list(labels)
    under = [images] * len(layers) if images is None or isinstance(images, Layer) else images
    if len(under) != len(layers):
        raise InputError(f"There are {len(under)} image layers for {len(layers)} label layers.")
    sets = [
        finish(layer_examples(layer, image, label, separate_frames))
        for layer, image in zip(layers, under, strict=True)
    ]
    return finish(training_steps(sets, **options))


def layer_examples(
    layer: Layer, image: Image | None, label: int = 1, separate_frames: bool = False
) -> Steps[TrainingSet]:
    """Copy the examples out of one layer, with their frames of `image` if there is one."""
    if not isinstance(layer, Labels | Shapes):
        raise InputError("Choose a Labels or Shapes layer to learn from.")
    view = view_of(image or (layer if isinstance(layer, Labels) else _blank_image_under(layer)))
    name, count, shape = layer.name, len(view.frames), view.frames.frame_shape
    examples: Iterator[Example]
    if isinstance(layer, Shapes) and "label" in layer.features:
        own = {
            frame: each.get(label) for frame, each in shapes_by_label(layer, view, label).items()
        }
        examples = (
            (f"{name}, frame {frame}", frame, outline_of(shapes).to_mask(shape))
            for frame, shapes in own.items()
            if shapes and is_closed(*shapes[0])
        )
    elif isinstance(layer, Shapes):
        shapes = closed_shapes(layer, view)
        examples = ((f"{name}, shape {i}", frame, rasterise(p, shape)) for i, frame, p in shapes)
    else:
        read, ending = labels_on(layer, view), ", frame {}" if count > 1 else ""
        examples = ((name + ending.format(i), i, read(i) == label) for i in range(count))
    return _collect(view, examples, image is not None, separate_frames)


def keyframe_examples(
    view: View, keyframes: dict[int, Outline], separate_frames: bool = False
) -> Steps[TrainingSet]:
    """Regions by frame as examples, with their frames of the image."""
    name, shape = view.layer.name, view.frames.frame_shape
    examples = (
        (f"{name}, frame {frame}", frame, outline.to_mask(shape))
        for frame, outline in keyframes.items()
        if outline.closed
    )
    return _collect(view, examples, True, separate_frames)


def _collect(
    view: View, examples: Iterable[Example], with_images: bool, separate_frames: bool = False
) -> Steps[TrainingSet]:
    """Gather masks on the frames of `view`. The unpainted frames of a stack are skipped."""
    frames, source, layer_id = view.frames, view.source, view.layer.unique_id
    aspect = view.aspect

    def steps() -> Steps[TrainingSet]:
        found = TrainingSet(images=[] if with_images else None)
        for name, frame, mask in examples:
            yield Step("Reading labels", frame / len(frames))
            if not mask.any() and len(frames) > 1:
                continue
            corners = np.array([[s.start, s.stop] for s in bounds(mask)]).T if mask.any() else ()
            found.masks.append(mask)
            found.names.append(name)
            found.spacings.append(source.scale_at(corners) or aspect)
            found.groups.append(f"{layer_id} {frame}" if separate_frames else str(layer_id))
            if found.images is not None:
                found.images.append(np.array(frames[frame]))
        return found

    return steps()


def training_steps(sets: Sequence[TrainingSet], **options: Any) -> Steps[Prior]:
    """Train on several sets together. Appearance is learned if every set has its images."""
    names = [each.name for each in fields(TrainingSet)]
    merged = TrainingSet(**{n: [x for each in sets for x in getattr(each, n) or ()] for n in names})
    if not merged.masks:
        raise InputError("There is nothing to learn from: no frame holds that label.")
    if any(each.images is None for each in sets):
        merged = replace(merged, images=None)
    options |= {"names": merged.names, "groups": merged.groups}
    return (yield from train_steps(merged.masks, merged.images, merged.spacings, **options))


def _blank_image_under(layer: Shapes) -> Image:
    """A blank image under shapes that have none."""
    if layer.nshapes == 0:
        raise InputError(f"{layer.name} holds no shapes.")
    vertices = np.vstack(layer.data)
    size = np.maximum(vertices.max(axis=0) + np.maximum(vertices.min(axis=0), 0), 0).astype(int) + 2
    blank = np.broadcast_to(np.uint8(0), size)
    return Image(blank, rgb=False, contrast_limits=(0, 1), **placement(layer))
