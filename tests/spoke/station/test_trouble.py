"""What the window says and offers when a case does not simply go through."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from shared.errors import CodestreamError
from shared.files import Profile
from shared.imaging.pictures import Received, Stage
from spoke.intake.files import SendOptions, queue_files
from spoke.station.model.delivery import Outstanding
from spoke.station.model.rows import Row
from spoke.store.state import LinkStatus
from tests.support.samples import PIXEL_MM, write_films
from tests.support.station import DOE, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")


def test_a_refusal_is_tried_again_and_a_lost_film_is_made_good_from_its_file(
    rig, hands, tmp_path, monkeypatch
):
    clinic = rig.clinic(sending=False, files=Profile(pixel_size_mm=PIXEL_MM))
    tech = hands(clinic)
    files = write_films(tmp_path, views=["RCC", "LCC"])
    tech.drop(files)
    tech.type(**DOE)
    tech.click(tech.exam.send_button)
    tech.answer("Send without", "Only one view")
    lost = until(lambda: tech.case).live_images[0]
    for path in (clinic.folder / "originals").rglob(f"{lost.pixels_sha256}*"):
        path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(rig.hub.verifier, "verify", Mock(side_effect=CodestreamError("It is damaged.")))
        rig.start_sending(clinic)
        tech.sees("The hub has not taken a part")
        tech.sees("RCC cannot be sent")
        until(lambda: not tech.exam.snapshot.row.progress.is_moving)
    assert "Lost" in tech.card("RCC").caption.text() and "All sent" not in tech.on_screen()
    tech.click(tech.exam.retry_button)
    until(lambda: tech.card("LCC").caption.text() == "Sent")
    assert "All sent" not in tech.on_screen()

    tech.drop(files[:1])
    tech.click(tech.exam.send_button)
    tech.sees("All sent")
    at_hub = rig.case(tech.case.id)
    assert len(at_hub.images) == 2 and at_hub.transfer.reaches(Stage.COMPLETE)


@pytest.mark.parametrize(
    ("stage", "release_stage", "words"),
    [
        (Stage.PREVIEW, Stage.READABLE, "Sending 1 film, readable in 40 s"),
        (Stage.READABLE, Stage.READABLE, "Readable; the rest follows, 3 min left"),
        (Stage.READABLE, Stage.COMPLETE, "Sending 1 film, 3 min left"),
    ],
)
def test_the_time_left_is_to_the_stage_that_the_patient_waits_for(
    clinic, tmp_path, stage, release_stage, words
):
    case = queue_files(clinic, write_films(tmp_path, views=["LCC"]), SendOptions("P-1"))
    held = {case.live_images[0].id: Received(stage=stage, layers=2, size_bytes=1000)}
    case = case.model_copy(update={"received": held, "release_stage": release_stage})
    progress = replace(clinic.progress(case.id), case=case)
    assert Row(progress, LinkStatus(connected=True), Outstanding(), 40, 180).format_transfer == words
