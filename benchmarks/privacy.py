"""How much text over real echoes is left in an export: `python benchmarks/privacy.py DATA`."""

import io

import datasets
import numpy as np
from arguments import parser_for
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from report import table
from scipy import ndimage

from napari_usseg.io.burned_in_text import find_text
from napari_usseg.io.text_removal import TextRemover

TEXTS = "POE, Edna 1958-11-23", "NOVAK^IVAN", "ID 00731942", "County Hospital"
FONTS = "DejaVu Sans", "DejaVu Sans:bold", "DejaVu Sans Mono", "DejaVu Serif"
INKS = (255, 255, 255), (200, 200, 200), (255, 255, 0), (0, 200, 255), (0, 0, 0)
SIZES = 10, 14, 24, 48
LEAST_CONTRAST = 70  # grey levels between the ink and the echoes under it
ERASED = 0.25  # of the contrast between the strokes and the gaps in a line


def contrast_left(image, size, random):
    """The share of a random line's contrast that is exported; NaN where the ink would not show."""
    picture = Image.fromarray(image).convert("RGB")
    font = ImageFont.truetype(font_manager.findfont(str(random.choice(FONTS))), size)
    letters, ink = Image.new("L", picture.size), INKS[random.integers(len(INKS))]
    at = random.uniform((0.2, 0.2), (0.45, 0.7)) * picture.size
    ImageDraw.Draw(letters).text(at.tolist(), random.choice(TEXTS), 255, font)
    angle = random.choice([0, random.uniform(-90, 90)])
    letters = letters.rotate(angle, Image.Resampling.BICUBIC)
    strokes, near = np.asarray(letters) > 100, np.asarray(letters) > 60
    gaps = ndimage.grey_closing(near, size // 2) & ~near
    if np.abs(np.asarray(picture, int)[strokes] - ink).max(axis=1).mean() < LEAST_CONTRAST:
        return np.nan
    picture.paste(ink, mask=letters)
    capture = random.choice(["exact", "jpeg", "analogue"])
    if capture == "jpeg":
        picture.save(file := io.BytesIO(), "JPEG", quality=75)
        picture = Image.open(file)
    elif capture == "analogue":
        picture = picture.filter(ImageFilter.GaussianBlur(0.9))
    remover = TextRemover(np.s_[0 : picture.height, 0 : picture.width], np.ones_like(strokes))
    both = np.array([picture, remover.cleared(np.asarray(picture), picture.size)])
    before, after = np.abs(both[:, strokes].mean(axis=1) - both[:, gaps].mean(axis=1)).max(axis=1)
    return after / before


def row(name, cases):
    random, cells = np.random.default_rng(0), []
    for size in SIZES:
        shares = np.array([contrast_left(case.image, size, random) for case in cases])
        cells.append(
            f"{np.sum(shares < ERASED)} of {np.isfinite(shares).sum()} ({np.nanmax(shares):.0%})"
        )
    lost = np.mean([find_text(case.image).mean() for case in cases])
    return [name, *cells, f"{lost:.2%}"]


def main():
    arguments = parser_for(__doc__, "data", "--split", "--every").parse_args()
    names = "ventricle", "carotid", "head", "breast"
    table(
        f"Lines of text with under {ERASED:.0%} of their contrast left (and the most that is left)",
        ["set", *(f"{size} px" for size in SIZES), "clean image blacked out"],
        (row(n, datasets.load(arguments.data, n, arguments.split, arguments.every)) for n in names),
    )


if __name__ == "__main__":
    main()
