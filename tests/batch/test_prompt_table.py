from pathlib import Path

import pytest

from napari_usseg import InputError
from napari_usseg.batch.prompt_table import CaseTable, Mark

SCAN, TWIN = Path("/data/val/é 1.png"), Path("/data/train/é 1.png")


@pytest.fixture
def marks(tmp_path):
    def parse(text, kind="auto", scans=(SCAN,)):
        (tmp_path / "p.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return CaseTable(tmp_path / "p.csv", list(scans)).marks(SCAN, kind, 0)

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "name,click_row,click_col,mm_per_pixel\né 1,20.5,30,0.308",
        "\ufeffName;Click Row;Click Col;mm per pixel\r\né 1.PNG;20,5;30;0,308\r\n;;;\r\n",
        "name\trow\tcol\tmm_per_pixel\r\né 1\t20,5\t30\t0,308\r\n".encode("utf-16"),  # Unicode text
        "name,row,col,mm_per_pixel\ré 1,20.5,30,0.308\r",  # CSV (Macintosh)
        "sep=;\nname;click_row;click_col;mm_per_pixel\né 1;20,5;30;0,308",
        "Prompts,,\n\nfile\tx\ty\tmm_per_pixel\nC:\\scans\\val\\é 1.png\t30\t20.5\t0.308\n",
        ',name, click_row, click_col, mm_per_pixel, box_top\n0, "é 1", 20.5, 30, 3.08E-01, NA\n',
        "name,click_row,click_col,mm_per_pixel\ne\u0301 1,20.5,30,0.308",  # as macOS spells é
        "name,row,col,mm_per_pixel,note\né 1,20.5,30,0.308,".encode() + "5 µs".encode("cp1252"),
    ],
)
def test_spreadsheet_forms_give_the_same_prompt(marks, text):
    assert marks(text) == (Mark("click", (20.5, 30), spacing=(0.308, 0.308)),)


def test_the_richest_prompt_is_taken_unless_one_is_chosen(marks):
    text = "name,row,col,box_top,box_left,box_bottom,box_right\né 1,5,6,1,2,8,9"
    assert marks(text) == (Mark("box", (1, 2, 8, 9)),)
    assert marks(text, "click") == (Mark("click", (5, 6)),)
    assert marks(text, "none") == (Mark(),)
    with pytest.raises(InputError, match="line 2 has no landmarks"):
        marks(text, "landmarks")


def test_files_of_one_name_are_told_apart_by_folder_or_split(marks):
    for text in (
        "path,row,col\ntrain/é 1,1,1\nval/é 1,2,2",
        "split,name,row,col\ntrain,é 1,1,1\nval,é 1,2,2",
    ):
        for scans in ((SCAN, TWIN), (SCAN,)):
            assert marks(text, scans=scans) == (Mark("click", (2, 2)),)
    with pytest.raises(InputError, match="fits 2 files"):
        marks("name,row,col\né 1,1,1", scans=(SCAN, TWIN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name,row,col\né 1,"1,234",5', "line 2: row is 1,234, which may be"),
        ("name;row;col\né 1;1.234;5,5", "line 2: row is 1.234, which may be"),
        ("name,row,col\né 1,20,5,30,5", "more cells"),
        ("name,row,col\né 1,20,", "click_col is empty"),
        ("name,row,col\né 1,top,5", "not a number"),
        ("name,row,col,frame\né 1,1,5,-1", "whole number"),
        ("name,row,col,mm_per_pixel\né 1,1,5,0", "line 2: The spacing"),
        ("name,row,col\né 1,1,5\né 1,2,5", "line 3 is a second prompt"),
        ("name,row,col\né 1,1,5".encode("cp1252"), "line 2: name is not UTF-8"),
        ("name,row,row\né 1,1,5", "two columns"),
        ("id,row,col\né 1,1,5", "no header"),
    ],
)
def test_what_is_unclear_is_named(marks, text, message):
    with pytest.raises(InputError, match=message):
        marks(text)
