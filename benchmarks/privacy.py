"""How much text is found over real echoes: `python benchmarks/privacy.py DATA`."""

import io

import datasets
import numpy as np
from arguments import parser_for
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from report import table

from napari_usseg.io.burned_in_text import find_text

TEXTS = "POE, Edna 1958-11-23", "NOVAK^IVAN", "ID 00731942", "County Hospital"
FONTS = "DejaVu Sans", "DejaVu Sans:bold", "DejaVu Sans Mono", "DejaVu Serif"
INKS = (255, 255, 255), (200, 200, 200), (255, 255, 0), (0, 200, 255), (0, 0, 0)
SIZES = 10, 14, 24, 48
LEAST_CONTRAST = 70  # grey levels between the ink and the echoes under it


def covered(image, size, random):
    """The share of a random line's strokes that is found; NaN where the ink would not show."""
    picture = Image.fromarray(image).convert("RGB")
    font = ImageFont.truetype(font_manager.findfont(str(random.choice(FONTS))), size)
    letters, ink = Image.new("L", picture.size), INKS[random.integers(len(INKS))]
    at = random.uniform((0.2, 0.2), (0.45, 0.7)) * picture.size
    ImageDraw.Draw(letters).text(at.tolist(), random.choice(TEXTS), 255, font)
    strokes = np.asarray(letters) > 100
    if np.abs(np.asarray(picture, int)[strokes] - ink).max(axis=1).mean() < LEAST_CONTRAST:
        return np.nan
    picture.paste(ink, mask=letters)
    capture = random.choice(["exact", "jpeg", "analogue"])
    if capture == "jpeg":
        picture.save(file := io.BytesIO(), "JPEG", quality=75)
        picture = Image.open(file)
    elif capture == "analogue":
        picture = picture.filter(ImageFilter.GaussianBlur(0.9))
    return find_text(np.asarray(picture))[strokes].mean()


def row(name, cases):
    random, cells = np.random.default_rng(0), []
    for size in SIZES:
        shares = np.array([covered(case.image, size, random) for case in cases])
        cells.append(f"{np.sum(shares > 0.95)} of {np.isfinite(shares).sum()}")
    lost = np.mean([find_text(case.image).mean() for case in cases])
    return [name, *cells, f"{lost:.2%}"]


def main():
    arguments = parser_for(__doc__, "data", "--split", "--every").parse_args()
    names = "ventricle", "carotid", "head", "breast"
    table(
        "Lines of text of which over 95% is blacked out",
        ["set", *(f"{size} px" for size in SIZES), "clean image blacked out"],
        (row(n, datasets.load(arguments.data, n, arguments.split, arguments.every)) for n in names),
    )


if __name__ == "__main__":
    main()
