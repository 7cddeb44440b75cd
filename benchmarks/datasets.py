"""The labelled still sets: `<set>/<split>/{images,labels}/<name>.png` and `<set>/cases.csv`."""

from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    image: np.ndarray
    mask: np.ndarray
    spacing: tuple[float, float] | None
    prompts: dict[str, dict]
    """Keyword arguments of `us.segment`, under "click", "box", "landmarks" and "none"."""
    labels: np.ndarray | None = None
    """Every structure, from `heart/<name>.png` where there is one."""


def load(data: Path, dataset: str, split: str, every: int = 1) -> list[Case]:
    table = pd.read_csv(Path(data) / dataset / "cases.csv")
    folder = Path(data) / dataset / split
    return [_case(folder, row) for row in table[table.split == split][::every].itertuples()]


def _case(folder: Path, row) -> Case:
    prompts = {
        "none": {},
        "click": {"point": (row.click_row, row.click_col)},
        "box": {"box": (row.box_top, row.box_left, row.box_bottom, row.box_right)},
    }
    if hasattr(row, "apex_row"):
        names = ("apex", "hinge1", "hinge2")
        points = [(getattr(row, f"{n}_row"), getattr(row, f"{n}_col")) for n in names]
        prompts["landmarks"] = {"landmarks": points}
    mask = iio.imread(folder / "labels" / f"{row.name}.png") == 1
    heart = folder / "heart" / f"{row.name}.png"
    return Case(
        row.name,
        row.group,
        iio.imread(folder / "images" / f"{row.name}.png"),
        mask,
        None if np.isnan(row.mm_per_pixel) else (row.mm_per_pixel, row.mm_per_pixel),
        prompts,
        iio.imread(heart) if heart.exists() else mask.astype(np.uint8),
    )
