"""The hospital's DICOM: sending to a PACS, printing, fetching priors, and receiving from devices."""
