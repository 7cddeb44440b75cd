import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.data import get_testdata_file

import napari_usseg as us
from napari_usseg.speckle import phantoms


@pytest.fixture(scope="session")
def beating():
    return phantoms.beating_ventricle(frames=12, size=128, seed=1)


@pytest.fixture(scope="session")
def ring():
    """A ring of 2,192 pixels."""
    radius = np.hypot(*np.mgrid[-64:64, -64:64])
    return (radius > 30) & (radius < 40)


@pytest.fixture(scope="session")
def write_dicom():
    """Write a cine of 1.02 mm pixels at 30 frames a second."""

    def write(path, pixels, **tags):
        file = pydicom.Dataset()
        file.SOPClassUID, file.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
        file.PatientName, file.PatientID, file.StudyInstanceUID = "Roe^Jane", "ID7654321", "1.2.3"
        file.PixelSpacing, file.FrameTime = [1.02, 1.02], 33.333
        file.set_pixel_data(pixels, "MONOCHROME2", 8)
        file.update(tags)
        path.parent.mkdir(exist_ok=True)
        file.save_as(path, enforce_file_format=True)
        return path

    return write


@pytest.fixture(scope="session")
def echoes():
    """Two stretches of a real apical cine, with two beats each, at half its size."""
    scan = us.read(get_testdata_file("color3d_jpeg_baseline.dcm"))
    frames = [scan.frame(index)[..., 1].reshape(240, 2, 320, 2) for index in range(13, 120)]
    cine = np.mean(frames, axis=(2, 4)).astype(np.uint8)
    return cine[:53], cine[55:]


@pytest.fixture(scope="session")
def patient(tmp_path_factory, write_dicom, echoes):
    """A folder with both cines, and their analysed exam."""
    folder = tmp_path_factory.mktemp("Roe Jane")
    for name, cine in zip("ab", echoes, strict=True):
        write_dicom(folder / f"Roe {name}.dcm", cine)
    exam = us.Exam.from_files(folder)
    exam.analyse(view="4CH")
    return folder, exam


@pytest.fixture
def exam(patient):
    """A copy of the analysed exam."""
    copies = [us.Annotation(reading.source) for reading in patient[1].scans]
    for copy, reading in zip(copies, patient[1].scans, strict=True):
        copy.adopt(reading.records, reading.state)
    return us.Exam(copies)


@pytest.fixture
def heart(exam):
    return exam.scans[0]


@pytest.fixture(scope="session")
def widen():
    """Drag the side of a structure outward, and return the pin."""

    def drag(reading, frame, pixels=6, label=1):
        contour = reading[label, frame].contour
        level = contour[np.abs(contour[:, 0] - contour[:, 0].mean()) < 8]
        side = level[level[:, 1].argmax()]
        reading.drag(side, pin := side + np.array([0, pixels]), label, frame)
        return pin

    return drag
