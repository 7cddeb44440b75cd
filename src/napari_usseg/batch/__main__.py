"""The entry point of the `napari-usseg` command, and of `python -m napari_usseg.batch`."""

import gc

from napari_usseg.base.garbage import collect_seldom


def main() -> None:
    """Run the command, as the whole of this process."""
    collect_seldom()
    from napari_usseg.batch.cli import app

    try:
        app(prog_name="napari-usseg")
    finally:
        gc.freeze()  # or Python would search all modules for cycles as it exits


if __name__ == "__main__":
    main()
