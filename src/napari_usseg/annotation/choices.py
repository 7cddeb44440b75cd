"""The structure and the prior that operations use by default."""

from dataclasses import dataclass
from typing import ClassVar

from psygnal import SignalGroupDescriptor

from napari_usseg.prior.model import Prior


@dataclass
class Choices:
    """The structure and the prior in use. The annotations of one viewer share them."""

    events: ClassVar[SignalGroupDescriptor] = SignalGroupDescriptor()
    label: int = 1
    prior: Prior | None = None
    prior_name: str = ""

    def __post_init__(self) -> None:
        self.events.prior.connect(self._forget_name)

    def _forget_name(self) -> None:
        self.prior_name = ""
