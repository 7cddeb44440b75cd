"""What the priors that were trained in a viewer have seen, so that none is tested on it."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from napari_usseg.io.training_sets import TrainingSet
from napari_usseg.prior.model import Prior


class _Training(NamedTuple):
    start: Prior | None
    sets: frozenset[Hashable]
    groups: frozenset[str]


class Lineage:
    """The start and the examples of each training. A prior's file holds neither."""

    def __init__(self) -> None:
        self._trainings: dict[str, _Training] = {}

    def __contains__(self, prior: Prior) -> bool:
        return prior.fingerprint in self._trainings

    def add(self, prior: Prior, start: Prior | None, sets: Mapping[Any, TrainingSet]) -> None:
        """Note a training. A `start` of None is the general model."""
        groups = _groups(sets) | self._seen_by(start)
        self._trainings[prior.fingerprint] = _Training(start, frozenset(sets), groups)

    def start_for(self, chosen: Prior | None, sets: Mapping[Any, TrainingSet]) -> Prior | None:
        """`chosen`, or its own start if all that it learned since then is among `sets` again."""
        training = chosen and self._trainings.get(chosen.fingerprint)
        if training and training.sets <= sets.keys():
            return self.start_for(training.start, sets)
        return chosen

    def has_seen(self, prior: Prior | None, sets: Mapping[Any, TrainingSet]) -> bool:
        """Whether the prior is known to have learned from one of these patients."""
        return bool(self._seen_by(prior) & _groups(sets))

    def _seen_by(self, prior: Prior | None) -> frozenset[str]:
        training = prior and self._trainings.get(prior.fingerprint)
        return training.groups if training else frozenset()


def _groups(sets: Mapping[Any, TrainingSet]) -> frozenset[str]:
    """The patients and the scans: a scan may be added again as part of another exam."""
    return frozenset(key for each in sets.values() for key in (*each.groups, *each.sequences))
