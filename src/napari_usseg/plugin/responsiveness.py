"""Keeps Python itself from freezing the window, by imports, the GIL or garbage collection."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import napari
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels
from qtpy.QtCore import QEvent, QEventLoop, QObject, QThread, QTimer
from qtpy.QtWidgets import QApplication
from vispy.visuals import LineVisual

from napari_usseg.plugin.napari_internals import kept_on, main_window_of

Result = TypeVar("Result")

# Set by hand.
_SWITCH_INTERVAL = 0.0002  # seconds
_POLL_MS = 5
_LARGE_LAYER = 256 << 20  # bytes


def keep_responsive(viewer: ViewerModel, is_loading: Callable[[], bool] | None = None) -> None:
    """Shorten the pauses that other threads and the garbage collector cause in a viewer's window.

    The GUI thread gives up the GIL in many calls into Qt and NumPy. While a worker runs Python,
    it waits one switch interval each time to get it back, and the default is 5 ms.
    `is_loading` says whether kernels or models are being loaded.
    """
    if (window := main_window_of(viewer)) is None:
        return
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))
    freezer = kept_on(viewer, "usseg_freezer", lambda: HeapFreezer(viewer, window))
    freezer.is_loading = is_loading or freezer.is_loading


def in_background(function: Callable[[], Result]) -> Result:
    """Call `function` in another thread, and run the event loop until it returns.

    This is for napari's hooks, which must return their result. Without a window it is a plain call.
    """
    app, viewer = QApplication.instance(), napari.current_viewer()
    if app is None or viewer is None or QThread.currentThread() != app.thread():
        return function()
    keep_responsive(viewer)
    loop, timer = QEventLoop(), QTimer()
    with ThreadPoolExecutor(1, "usseg-loading") as pool:
        future = pool.submit(function)
        timer.timeout.connect(lambda: loop.quit() if future.done() else None)
        timer.start(_POLL_MS)
        loop.exec()
        timer.stop()
        timer.timeout.disconnect()
        return future.result()


def load_layer_types() -> None:
    """Load what napari would with its first layers: pint, pandas and dash patterns, 0.4 s."""
    pixels = np.zeros((2, 2), np.uint8)
    Image(pixels, units="mm")
    Labels(pixels)
    LineVisual(method="agg")


class HeapFreezer(QObject):
    """Exempts napari's and the libraries' own objects from garbage collection.

    A full collection visits half a million of them, which takes 0.35 s, and napari runs one for
    each layer that is removed. So all that exists now is frozen, and so is all that survives a
    collection after an import or while `is_loading`. Frozen cycles are never freed, so this ends
    when the window closes or a large layer is removed.
    """

    def __init__(self, viewer: ViewerModel, window: QObject) -> None:
        super().__init__(window)
        self.is_loading: Callable[[], bool] = lambda: False
        self._module_count = len(sys.modules)
        window.installEventFilter(self)
        viewer.layers.events.removing.connect(self._on_removing)
        gc.callbacks.append(self._on_collection)
        gc.freeze()

    def eventFilter(self, _window: Any, event: Any) -> bool:
        """Thaw when the window closes."""
        if event.type() == QEvent.Type.Close:
            self._thaw()
        return False

    def _on_removing(self, event: Any) -> None:
        data = event.source[event.index].data
        if isinstance(data, np.ndarray) and data.nbytes > _LARGE_LAYER:
            self._thaw()

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        is_full = phase == "stop" and info["generation"] == 2
        if is_full and (self.is_loading() or self._module_count != len(sys.modules)):
            self._module_count = len(sys.modules)
            gc.freeze()

    def _thaw(self) -> None:
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
            gc.unfreeze()
