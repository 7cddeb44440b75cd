"""The widgets and readers by the names that the manifest gives them, each imported on first use.

That takes about a second, so another thread does it while the window goes on responding.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from napari_usseg.plugin.responsiveness import in_background, load_layer_types

_PLACES = {
    "ExamWidget": "widgets.exam.widget:ExamWidget",
    "SegmentWidget": "widgets.segment:SegmentWidget",
    "TrainWidget": "widgets.train:TrainWidget",
    "MixtureWidget": "widgets.mixture:MixtureWidget",
    "StartWidget": "widgets.engines:StartWidget",
    "SnakeWidget": "widgets.engines:SnakeWidget",
    "VariationalWidget": "widgets.engines:VariationalWidget",
    "get_reader": "reader:get_reader",
    "open_folder": "reader:open_folder",
    "get_study_reader": "study_reader:get_reader",
    "echo_cine": "samples:echo_cine",
    "beating_ventricle": "samples:beating_ventricle",
    "pulsing_vessel": "samples:pulsing_vessel",
    "speckle_phantom": "samples:speckle_phantom",
}


def __getattr__(name: str) -> Any:
    if name not in _PLACES:
        raise AttributeError(name)
    module, attribute = f"{__package__}.{_PLACES[name]}".split(":")

    def load() -> ModuleType:
        load_layer_types()
        return import_module(module)

    return getattr(
        import_module(module) if module in sys.modules else in_background(load), attribute
    )
