"""`python -m napari_usseg.batch` is the `napari-usseg` command."""

from napari_usseg.batch.cli import app

if __name__ == "__main__":
    app(prog_name="napari-usseg")
