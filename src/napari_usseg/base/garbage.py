"""The garbage collector's setting in the processes that the command owns."""

import gc

_ALLOCATIONS = 50_000  # Python's default is 700 to 2,000


def collect_seldom() -> None:
    """Look for reference cycles less often. Doing so takes a quarter of the time of the imports."""
    gc.set_threshold(_ALLOCATIONS)
