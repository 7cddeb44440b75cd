"""Adapt a trained network to other borders, inputs and classes, for training to start from."""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior.network import features
from napari_usseg.prior.outlines import POINTS

_NEW_LAYER = 0.1  # scales a new layer's random weights, so that it changes little at first


def adapted(
    trained: Sequence[Array], blank: Sequence[Array], sources: Sequence[int], same_classes: bool
) -> list[Array]:
    """A copy of the `trained` network with the borders, inputs and outputs of a `blank` one.

    `sources` gives, for each new border, the trained border whose weights it takes. New inputs
    and classes get zero weights. If the trained network has one border and the blank one several,
    the blank one's layers that mix across borders are added; they must be of the same width.
    """
    before, after = len(trained[1]), len(sources)
    layers = [_for_borders(trained[i : i + 3], before, sources) for i in range(0, len(trained), 3)]
    layers[0][0] = _for_inputs(layers[0][0], before, sources, blank[0].shape[1])
    kept = None if same_classes else features.OUTPUTS
    for index in (0, 2):
        outputs = np.zeros((*layers[-1][index].shape[:-1], blank[-1].shape[-1]), np.float32)
        outputs[..., :kept] = layers[-1][index][..., :kept]
        layers[-1][index] = outputs
    if before == 1 < after:
        for index in range(0, len(blank), 3):
            channels, mixing, bias = blank[index : index + 3]
            if len(mixing) == 1:
                layers.insert(
                    min(index // 3, len(layers) - 1), [_NEW_LAYER * channels, mixing, bias]
                )
    return [np.array(weight, np.float32, order="C") for layer in layers for weight in layer]


def _for_borders(layer: Sequence[Array], borders: int, sources: Sequence[int]) -> list[Array]:
    """One layer of a network of so many `borders`, for the borders `sources`."""
    (channels, mixing, bias), chosen = layer, np.array(sources)
    channels = channels.reshape(borders, -1, *channels.shape[1:])[chosen]
    channels = channels.reshape(-1, *channels.shape[2:])
    bias = bias.reshape(borders, POINTS, 1, -1)[chosen]
    if len(mixing) == borders:
        return [channels, mixing[chosen], bias]
    links = mixing.reshape(borders, POINTS, borders, -1)[chosen][:, :, chosen]
    twins = (chosen[:, None] == chosen) & ~np.eye(len(chosen), dtype=bool)
    links = links * ~twins[:, None, :, None]
    points = len(chosen) * POINTS
    return [channels, links.reshape(1, points, -1), bias.reshape(1, points, 1, -1)]


def _for_inputs(channels: Array, borders: int, sources: Sequence[int], inputs: int) -> Array:
    """The first layer's channel weights, for this many `inputs`."""
    shared = features.input_count(1, paired=False)
    old_end, new_end = (features.input_count(n, paired=False) for n in (borders, len(sources)))
    result = np.zeros((len(channels), inputs, channels.shape[2]), np.float32)
    result[:, :shared] = channels[:, :shared]
    if borders > 1 and len(sources) > 1:
        for new, old in enumerate(sources):
            if old not in sources[:new]:
                result[:, shared + 2 * new :][:, :2] = channels[:, shared + 2 * old :][:, :2]
    if channels.shape[1] > old_end and inputs > new_end:  # both see a partner
        result[:, new_end:] = channels[:, old_end:]
    return result
