from datetime import date

from shared.cases.events import Details, Opened, PageAdded, Unavailable
from shared.cases.intake import Intake
from shared.cases.losses import losses
from shared.cases.patients import Patient
from shared.imaging.pictures import Page
from shared.record import new_id


def test_a_picture_is_lost_only_once_the_case_has_it():
    log = Intake.opening(Opened(details=Details(patient=Patient(id="1"), exam_date=date.today())))
    page = Page(id=new_id(), rows=100, columns=100, title="Request", number=1)
    log.log(Unavailable(picture=page.id, reason="No good copy."))
    assert losses(log.case) == []
    log.log(PageAdded(page=page))
    assert [each.text for each in losses(log.case)] == ["A page of a report cannot be sent. No good copy."]
