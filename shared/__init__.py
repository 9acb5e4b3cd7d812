"""What both ends agree on: vocabulary, wire protocol, JPEG 2000, DICOM, geometry and windowing."""

VERSION = "0.2.0"
