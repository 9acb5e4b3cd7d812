"""One table of what happens to an image, run through all four doors."""

import itertools
from contextlib import closing
from datetime import date, timedelta

import pydicom
import pytest
from pydicom import uid

from shared.cases.events import Details, Opened
from shared.cases.patients import Patient
from shared.imaging.views import label_in
from tests.support.doors import DOORS, Doors

_NUMBERS = itertools.count(100)


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    doors = Doors(tmp_path_factory.mktemp("doors"))
    with closing(doors.rig):
        yield doors


class Visitor:
    """A patient that no other test has, and the first exam."""

    def __init__(self, doors):
        self.doors, self.id, self.study = doors, f"A-{next(_NUMBERS)}", uid.generate_uid()

    def film(self, view, days_ago=0, **tags):
        usual = {"PatientID": self.id, "StudyInstanceUID": uid.generate_uid()}
        return self.doors.film(view, taken_on=date.today() - timedelta(days_ago), **usual | tags)

    def first_exam(self, days_ago=0):
        self.first = self.film("RCC", days_ago, StudyInstanceUID=self.study)
        assert self.doors.take("folder", self.first) is None
        (self.case,) = self.doors.cases_of(self.id)
        (self.image,) = self.case.images
        return self

    def ordered(self, days_ago, declined=False):
        self.doors.order_retake(self.first_exam(days_ago).case.id, "RCC")
        if declined:
            self.doors.decline(self.case.id)
        return self

    def after(self, action):
        action(self.doors.clinic.exams, self.first_exam())
        self.doors.settle()
        return self

    def known_by_id_alone(self):
        self.case = self.doors.clinic.exams.open(
            Opened(details=Details(patient=Patient(id=self.id), exam_date=date.today()))
        )
        assert self.doors.take("folder", self.film("RCC")) is None
        return self


def to_another_woman(exams, visitor):
    exams.correct(
        visitor.case.id,
        visitor.case.details.model_copy(update={"patient": Patient(id=f"{visitor.id}-B", name="Brown^Bea")}),
    )


def mend_id(exams, visitor):
    mended = visitor.case.details.patient.model_copy(update={"id": f"{visitor.id}-7"})
    exams.correct(
        visitor.case.id, visitor.case.details.model_copy(update={"patient": mended}), same_patient=True
    )


def withdraw_film(exams, visitor):
    exams.withdraw(visitor.case.id, visitor.image, "")


def withdraw_case(exams, visitor):
    exams.withdraw(visitor.case.id, None, "")


def relabel(exams, visitor):
    exams.relabel(visitor.case.id, visitor.image, label_in("RMLO"))


ROE = {"PatientName": "Roe^Mary", "PatientBirthDate": "19700101"}
BY_A_PERSON = ("send", "station")

# What is offered; where it goes; and where it goes instead when a person's act at that door says more.
TABLE = {
    "a further view of the study": (
        lambda visitor: visitor.first_exam().film("LCC", StudyInstanceUID=visitor.study),
        "view",
    ),
    "a further view of the day": (lambda visitor: visitor.first_exam().film("LCC"), "view"),
    "a repeat in the same study": (
        lambda visitor: visitor.first_exam().film("RCC", StudyInstanceUID=visitor.study),
        "repeat",
    ),
    "the same file again": (lambda visitor: visitor.first_exam().first, "nothing"),
    "a retake, 29 days on": (lambda visitor: visitor.ordered(29).film("RCC"), "retake"),
    "a retake, 30 days on": (lambda visitor: visitor.ordered(30).film("RCC"), "new case"),
    "another view than was ordered": (lambda visitor: visitor.ordered(10).film("LCC"), "new case"),
    "a declined retake, 10 days on": (
        lambda visitor: visitor.ordered(10, declined=True).film("RCC"),
        "new case",
    ),
    "a declined retake, a year on": (
        lambda visitor: visitor.ordered(365, declined=True).film("RCC"),
        "new case",
    ),
    "one id under two names": (lambda visitor: visitor.first_exam(400).film("LCC", **ROE), "birth date"),
    "a like id": (
        lambda visitor: visitor.first_exam(400).film("LCC", PatientID=visitor.id.replace("-", "0")),
        "id",
    ),
    "a second woman, for a case opened by id": (
        lambda visitor: visitor.known_by_id_alone().film("LCC", **ROE),
        "name|patient",
    ),
    "one film under two patients": (
        lambda visitor: visitor.film(
            "RCC", PatientID=f"{visitor.id}-B", pixels=pydicom.dcmread(visitor.first_exam().first).pixel_array
        ),
        "sent before|another patient",
    ),
    "a withdrawn film": (lambda visitor: visitor.after(withdraw_film).first, "withdrawn", {"send": "view"}),
    "a withdrawn case's film": (
        lambda visitor: visitor.after(withdraw_case).first,
        "withdrawn",
        {"send": "new case"},
    ),
    "a relabelled film": (lambda visitor: visitor.after(relabel).first, "nothing"),
    "a film that was given to another woman": (
        lambda visitor: visitor.after(to_another_woman).first,
        "nothing",
        dict.fromkeys(BY_A_PERSON, "sent before"),
    ),
    "the rest of a study that was given to another woman": (
        lambda visitor: visitor.after(to_another_woman).film("LCC", StudyInstanceUID=visitor.study),
        "corrected",
        dict.fromkeys(BY_A_PERSON, "corrected"),
    ),
    "the rest of a study whose id was mended": (
        lambda visitor: visitor.after(mend_id).film("LCC", StudyInstanceUID=visitor.study),
        "view",
        dict.fromkeys(BY_A_PERSON, "corrected"),
    ),
    "an old study with only a content date": (
        lambda visitor: visitor.first_exam().film("RCC", StudyDate="", ContentDate="20240301"),
        "prior",
        {"send": "new case"},
    ),
    "another study with no date": (lambda visitor: visitor.first_exam().film("RCC", StudyDate=""), "no date"),
    "a raw image alone": (
        lambda visitor: visitor.first_exam().film("LCC", PresentationIntentType="FOR PROCESSING"),
        "raw|FOR PROCESSING",
    ),
}
PLACES = ("nothing", "view", "repeat", "retake", "prior", "new case")


def images(doors):
    return {
        image.id: (case, image) for case in doors.clinic.latest_cases(2) for image in case.images.values()
    }


def place_of(case, image, first_case):
    if case.id != first_case.id:
        return "new case"
    return (
        "prior"
        if image.prior_date
        else "retake"
        if image.replaces
        else "repeat"
        if image.repeat_reason
        else "view"
    )


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("row", TABLE)
def test_every_door_follows_the_same_rules(doors, row, door):
    offer, expected, *exceptions = TABLE[row]
    expected = exceptions[0].get(door, expected) if exceptions else expected
    path = offer(visitor := Visitor(doors))
    before = images(doors)
    refusal = doors.take(door, path)
    added = [
        place_of(*found, visitor.case) for image_id, found in images(doors).items() if image_id not in before
    ]
    if expected in PLACES:
        assert (refusal, added or ["nothing"]) == (None, [expected])
    else:
        assert added == [] and any(words in refusal for words in expected.split("|"))
        assert door != "gateway" or not any(word in refusal for word in (visitor.id, "Doe", "Roe"))


def test_the_next_womans_films_are_questioned_on_a_finished_exam(doors):
    def exam():
        return [doors.film(view, plain=True) for view in ("RCC", "LCC")]

    assert doors.take("station", *exam(), patient_id="N-1") is None
    doors.clinic.exams.finish(doors.cases_of("N-1")[0].id)
    assert doors.take("station", *exam(), patient_id="N-1")
    assert [len(case.images) for case in doors.cases_of("N-1")] == [2]


def test_a_retake_that_is_relabelled_no_longer_hides_the_view_it_replaced(doors):
    visitor = Visitor(doors).ordered(0)
    doors.take("folder", visitor.film("RCC", StudyInstanceUID=visitor.study))
    (retake,) = doors.clinic.case(visitor.case.id).current_images
    case = doors.clinic.exams.relabel(visitor.case.id, retake.id, label_in("LCC"))
    assert [(each.id, str(each.label)) for each in case.current_images] == [
        (visitor.image, "RCC"),
        (retake.id, "LCC"),
    ]
    assert case.images[retake.id].cautions == ["mirrored to fit its label"] and case.follow_up
