import numpy as np
import pydicom
import pytest
from pydicom import uid


@pytest.fixture
def speckle():
    """Frames of noise that no label image resembles."""
    return lambda *shape: np.random.default_rng(0).integers(20, 256, shape, dtype=np.uint8)


@pytest.fixture
def dicom(tmp_path):
    """Write pixels as DICOM. A region is (format, type, top, left, bottom, right, unit, dy, dx)."""

    def write(pixels, regions=(), photometric="MONOCHROME2", name="scan.dcm", rle=False, **tags):
        file = pydicom.Dataset()
        file.SOPClassUID, file.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
        file.PatientName, file.PatientID = "Roe^Jane", "ID7654321"
        file.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
        file.SequenceOfUltrasoundRegions = [_region(*region) for region in regions]
        file.update(tags)
        if rle:
            file.compress(uid.RLELossless, encoding_plugin="pydicom")
        file.save_as(tmp_path / name, enforce_file_format=True)
        return tmp_path / name

    return write


def _region(spatial_format, data_type, top, left, bottom, right, unit, dy, dx):
    item = pydicom.Dataset()
    item.RegionSpatialFormat, item.RegionDataType = spatial_format, data_type
    item.RegionLocationMinY0, item.RegionLocationMinX0 = top, left
    item.RegionLocationMaxY1, item.RegionLocationMaxX1 = bottom, right
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = unit
    item.PhysicalDeltaY, item.PhysicalDeltaX = dy, dx
    return item
