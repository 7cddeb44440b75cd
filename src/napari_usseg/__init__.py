"""Outline, track and measure structures in ultrasound images.

Names load on first use, so importing the package costs almost nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
