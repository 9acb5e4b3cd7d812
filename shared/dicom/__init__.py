"""DICOM as mammography uses it: codes, orientation, and the objects that the product writes."""
