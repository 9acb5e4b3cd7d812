"""Keeping libraries' own messages out of the terminal and the logs."""

import logging
import os
import warnings


def silence_libraries() -> None:
    """Call once as a process starts. Their messages quote patients' details, and a bad file gets one of ours."""
    warnings.filterwarnings("ignore", module="pydicom|highdicom")
    for name in ("pydicom", "highdicom", "pynetdicom", "tifffile", "imagecodecs"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    # Frames that came before a line dropped are still acknowledged, and asyncio would warn of each.
    logging.getLogger("asyncio").addFilter(lambda record: record.msg != "SSL connection is closed")
    os.environ["OPENCV_LOG_LEVEL"] = "SILENT"
