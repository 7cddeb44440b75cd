"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient.

Neighbouring image samples are so correlated that plain Adam needs several times the steps.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array

_MOMENTUM, _MEMORY = 0.95, 0.98
_STEPS_PER_BASIS = 40
_MIXING_RATE = 0.05  # relative; links between points that change faster only add noise


class Optimiser:
    """Updates a network's `weights` in place."""

    def __init__(self, weights: list[Array], decay: float = 0.3) -> None:
        self._weights, self._decay = weights, np.float32(decay)
        self._steps = 0
        self._momenta = [np.zeros_like(weight) for weight in weights]
        self._squares = [np.zeros_like(weight) for weight in weights]
        # Channel weights, every third, are rotated on both sides; their taps share the bases.
        self._moments = {
            index: [np.zeros((size, size), np.float32) for size in weights[index].shape[1:]]
            for index in range(0, len(weights), 3)
        }
        self._bases: dict[int, list[Array]] = {}

    def step(self, gradients: list[Array], rate: float) -> None:
        """Take one step of size `rate` against `gradients`."""
        self._steps += 1
        rate *= (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for index, (weight, gradient) in enumerate(zip(self._weights, gradients, strict=True)):
            momentum, square = self._momenta[index].ravel(), self._squares[index].ravel()
            if index not in self._moments:
                _adam(gradient.ravel(), momentum, square)
                weight -= np.float32(rate * (_MIXING_RATE if index % 3 == 1 else 1)) * gradient
                continue
            left, right = self._basis(index, gradient)
            direction = left.T @ gradient @ right
            _adam(direction.ravel(), momentum, square)
            weight -= np.float32(rate) * (left @ direction @ right.T + self._decay * weight)

    def _basis(self, index: int, gradient: Array) -> list[Array]:
        moments, steps = self._moments[index], self._steps
        if steps % 2 == 0 or steps == 1:
            sides = (np.hstack(tuple(gradient)), gradient.reshape(-1, gradient.shape[2]).T)
            for moment, side in zip(moments, sides, strict=True):
                moment += np.float32(1 - _MEMORY) * (side @ side.T - moment)
        if steps % _STEPS_PER_BASIS == 0 or steps in (1, 2, 4, 8, 16):
            new = [np.linalg.eigh(moment)[1] for moment in moments]
            if index in self._bases:
                left, right = (a.T @ b for a, b in zip(new, self._bases[index], strict=True))
                self._momenta[index][:] = left @ self._momenta[index] @ right.T
                self._squares[index][:] = left**2 @ self._squares[index] @ right.T**2
            self._bases[index] = new
        return self._bases[index]


@kernel
def _adam(gradient: Array, momentum: Array, square: Array) -> None:
    """Update the running moments, and replace `gradient` by the direction to step in."""
    for i in range(len(gradient)):
        momentum[i] += np.float32(1 - _MOMENTUM) * (gradient[i] - momentum[i])
        square[i] += np.float32(1 - _MEMORY) * (gradient[i] * gradient[i] - square[i])
        gradient[i] = momentum[i] / np.sqrt(square[i] + np.float32(1e-20))
