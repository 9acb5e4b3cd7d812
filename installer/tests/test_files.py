"""What Windows does differently with open files."""

import json

from tests.support.samples import write_dicom


def test_a_file_that_is_being_written_is_waited_for_and_an_original_in_use_can_be_resent_and_discarded(
    wine, tmp_path
):
    seen = json.loads(
        wine.script("open_files.py", write_dicom(tmp_path / "whole.dcm", PatientID=""), tmp_path)
    )
    assert seen == {
        "taken early": False,
        "whole": True,
        "held after resending": 1,
        "files after discarding": 0,
    }
