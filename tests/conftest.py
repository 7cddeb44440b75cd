import uuid

import pytest


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Each test has a data folder of its own, so none reads or writes the user's autosaves."""
    folder = tmp_path_factory.getbasetemp() / f"data-{uuid.uuid4().hex}"
    monkeypatch.setenv("NAPARI_USSEG_DATA_DIR", str(folder))
    return folder


@pytest.fixture(
    params=[
        ("color3d_jpeg_baseline.dcm", (120, 480, 640), 0.5105, 0.033333),
        ("examples_ybr_color.dcm", (30, 240, 320), None, 0.033333),
        ("OBXXXX1A.dcm", (600, 800), 0.2623, None),
        ("OBXXXX1A_rle.dcm", (600, 800), 0.2623, None),
        ("gdcm-US-ALOKA-16.dcm", (480, 640), 0.3827, None),
        ("JPGLosslessP14SV1_1s_1f_8b.dcm", (768, 1024), 0.2548, None),
        ("US1_J2KR.dcm", (480, 640), None, None),
        ("RG3_UNCR.dcm", (1760, 1760), None, None),
    ],
    ids=lambda row: row[0],
)
def scanner_file(request):
    """A real file's name, with its right shape, millimetres a pixel and seconds a frame."""
    return request.param
