from pathlib import Path

import pytest
from openpyxl import Workbook

from napari_usseg import InputError
from napari_usseg.batch.tables.case_table import CaseTable
from napari_usseg.batch.tables.columns import unclear_frame_in
from napari_usseg.batch.tables.prompts import CasePrompt, prompts_for

SCAN, TWIN = Path("/data/val/é 1.png"), Path("/data/train/é 1.png")


@pytest.fixture
def prompts(tmp_path):
    def parse(text, kind="auto", scans=(SCAN,)):
        (tmp_path / "p.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return prompts_for(CaseTable(tmp_path / "p.csv", list(scans)), SCAN, kind, 0)

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "name,click_row,click_col,mm_per_pixel\né 1,20.5,30,0.308",
        "\ufeffName;Click Row;Click Col;mm per pixel\r\né 1.PNG;20,5;30;0,308\r\n;;;\r\n",
        "name\trow\tcol\tmm_per_pixel\r\né 1\t20,5\t30\t0,308\r\n".encode("utf-16"),  # Unicode text
        "name,row,col,mm_per_pixel\ré 1,20.5,30,0.308\r",  # CSV (Macintosh)
        "sep=;\nname;click_row;click_col;mm_per_pixel\né 1;20,5;30;0,308",
        "Prompts,,\n\nfile\tx\ty\tmm_per_pixel\n..\\data\\val\\é 1.png\t30\t20.5\t0.308\n",
        ',name, click_row, click_col, mm_per_pixel, box_top\n0, "é 1", 20.5, 30, 3.08E-01, NA\n',
        "name,click_row,click_col,mm_per_pixel\ne\u0301 1,20.5,30,0.308",  # as macOS spells é
        "name,row,col,mm_per_pixel,patient\né 1,20.5,30,0.308,".encode()
        + "Müller".encode("cp1252"),
        "name,row,col,mm_per_pixel,note\né 1,20.5,30,0.308,".encode() + "5 µs".encode("cp1252"),
    ],
)
def test_spreadsheet_forms_give_the_same_prompt(prompts, text):
    assert prompts(text) == (CasePrompt("click", (20.5, 30), spacing=0.308),)


def test_the_richest_prompt_is_taken_unless_one_is_chosen(prompts):
    text = "name,row,col,box_top,box_left,box_bottom,box_right\né 1,5,6,1,2,8,9"
    assert prompts(text) == (CasePrompt("box", (1, 2, 8, 9)),)
    assert prompts(text, "click") == (CasePrompt("click", (5, 6)),)
    assert prompts(text, "none") == (CasePrompt(),)
    with pytest.raises(InputError, match="line 2 has no landmarks"):
        prompts(text, "landmarks")


def test_files_of_one_name_are_told_apart_by_folder_or_split(prompts):
    for text in (
        "path,row,col\ntrain/é 1,1,1\nval/é 1,2,2",
        "split,name,row,col\ntrain,é 1,1,1\nval,é 1,2,2",
    ):
        for scans in ((SCAN, TWIN), (SCAN,)):
            assert prompts(text, scans=scans) == (CasePrompt("click", (2, 2)),)
    with pytest.raises(InputError, match="fits 2 files"):
        prompts("name,row,col\né 1,1,1", scans=(SCAN, TWIN))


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
def test_what_is_unclear_is_named(prompts, text, message):
    with pytest.raises(InputError, match=message):
        prompts(text)


@pytest.mark.parametrize(
    ("columns", "cells", "matches"),
    [
        ("file", "patientB/visit1/echo.png", True),
        ("file", "VISIT1\\echo", True),
        ("file", "{root}/data/patientB/visit1/echo.png", True),
        ("file", "{root}/link/visit1/echo.png", True),
        ("folder,file", "patientB/visit1,echo.png", True),
        ("name,path", "echo,patientB/visit1/echo.png", True),
        ("patient,file", "patientB,echo.png", True),
        ("patient,file", "p17,echo.png", True),
        ("file", "patientA/visit1/echo.png", False),
        ("file", "patientB/visit2/echo.png", False),
        ("file", "patientB/echo.png", False),
        ("file", "patientB/../patientA/visit1/echo.png", False),
        ("file", "{root}/data/patientA/visit1/echo.png", False),
        ("file", "D:\\patientA\\visit1\\echo.png", False),
        ("folder,file", "patientA/visit1,echo.png", False),
        ("file,path", "echo.png,patientA/visit1", False),
        ("file,path", "echo.png,patientA/visit1/echo.png", False),
        ("patient,file", "patientA,echo.png", False),
        ("split,file", "patientA,echo.png", False),
    ],
)
def test_a_row_that_names_other_folders_matches_nothing(tmp_path, columns, cells, matches):
    for patient in ("patientA", "patientB"):
        (tmp_path / "data" / patient / "visit1").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "data/patientB")
    scan = tmp_path / "data/patientB/visit1/echo.png"
    (tmp_path / "p.csv").write_text(f"{columns},row,col\n{cells.format(root=tmp_path)},1,2")
    table = CaseTable(tmp_path / "p.csv", [scan])
    assert (len(table.rows(scan)), len(table.unmatched)) == (matches, not matches)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Frame", 7),
        ("frame_index", 7),
        ("FrameIdx", 7),
        ("frame_from_1", 8),
        ("Slice (1-based)", 8),
    ],
)
def test_a_frame_is_read_where_its_start_is_certain(prompts, heading, cell):
    assert prompts(f"name,row,col,{heading}\né 1,1,2,{cell}")[0].frame == 7


@pytest.mark.parametrize(
    ("heading", "unclear"),
    [
        *((each, True) for each in ("Frame number", "Slice", "FrameNo", "ed_frame", "t", "z")),
        *((each, True) for each in ("Time (s)", "axis-0", "Image No.", "phase", "InstanceNumber")),
        *((each, True) for each in ("Instance", "Cine position", "Temporal index", "End systole")),
        *((each, False) for each in ("Frame rate", "n_frames", "Slice thickness (mm)", "age")),
    ],
)
def test_a_column_that_may_be_the_frame_is_noticed(tmp_path, heading, unclear):
    (tmp_path / "p.csv").write_text(f"name,{heading},frame\na,3,\na,3,2")
    without, with_frame = CaseTable(tmp_path / "p.csv", [Path("/a.dcm")]).rows(Path("/a.dcm"))
    assert (unclear_frame_in(without) is not None) == unclear
    assert unclear_frame_in(with_frame) is None


@pytest.mark.parametrize(
    ("headings", "cells", "spacing"),
    [
        ("pixel size(mm)", "0.25", 0.25),
        ("Pixel size (cm)", "0.025", 0.25),
        ("PixelSpacing [µm]", "250", 0.25),
        ("Scale (mm/px)", "0.25", 0.25),
        ("pixels per cm", "40", 0.25),
        ("Pixel width (mm),Pixel height (mm)", "0.5,0.25", (0.25, 0.5)),
        ("spacing_x_mm,spacing_y_mm", "0.5,0.25", (0.25, 0.5)),
        ("mm_per_pixel,scale", "0.25,4", 0.25),
        ("area_px2,grey scale,depth_cm", "9,8,12", None),
    ],
)
def test_a_scale_is_read_in_its_unit(prompts, headings, cells, spacing):
    read = prompts(f"name,row,col,{headings}\né 1,1,2,{cells}")[0].spacing
    assert read == pytest.approx(spacing)


@pytest.mark.parametrize(
    "heading", ["spacing", "Pixel size", "scale", "px/mm", "Resolution", "PhysicalDeltaX", "mpp"]
)
def test_a_scale_without_a_clear_unit_is_refused(prompts, heading):
    with pytest.raises(InputError, match="may be the scale"):
        prompts(f"name,row,col,{heading}\né 1,1,2,0.3")


@pytest.mark.parametrize(
    ("headings", "cells", "message"),
    [
        ("frame,frame_index", "1,2", "different frames"),
        ("frame_from_1", "0", "counts from 1"),
        ("mm_per_pixel,cm_per_pixel", "0.3,0.3", "disagrees"),
        ("row_mm", "0.3", "col_mm is empty"),
    ],
)
def test_columns_that_contradict_are_refused(prompts, headings, cells, message):
    with pytest.raises(InputError, match=message):
        prompts(f"name,row,col,{headings}\né 1,1,2,{cells}")


@pytest.mark.parametrize(
    "cell", ["1,387.5", "1.387,5", "1\N{NO-BREAK SPACE}387,5", "1'387.5", "\uff11387.5"]
)
def test_numbers_that_leave_no_doubt_are_read(prompts, cell):
    assert prompts(f"name;row;col\né 1;{cell};2")[0].numbers == (1387.5, 2)


def test_a_group_number_is_not_taken_for_a_folder(tmp_path):
    scan, other = Path("/data/2/a.png"), Path("/data/1/b.png")
    (tmp_path / "p.csv").write_text("name,group\na,1\nb,2")
    assert CaseTable(tmp_path / "p.csv", [scan, other]).unmatched == []


def test_a_workbook_is_read_like_a_csv(tmp_path):
    def read():
        book.save(tmp_path / "p.xlsx")
        return prompts_for(CaseTable(tmp_path / "p.xlsx", [SCAN]), SCAN, "auto", 0)

    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Prompts")
    header = ["File", "Frame", "X", "Y", "Pixel size (mm)"]
    for line in (["Study 4"], [], header, ["é 1", 3, 30, 20.5, 1.234]):
        sheet.append(line)
    assert read() == (CasePrompt("click", (20.5, 30), 3, spacing=1.234),)
    sheet["E4"] = "=1/4"  # no spreadsheet has calculated it
    with pytest.raises(InputError, match="line 4: pixel_size_mm is '=1/4'"):
        read()
    book.copy_worksheet(sheet)
    with pytest.raises(InputError, match="sheets Prompts and Prompts Copy"):
        read()
