"""DICOM stills, cines and series, through pydicom. Section numbers are those of PS3.3."""
